//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const (
	packageName = "gpu-node-exporter"
	distVersion = "v1.2.3-rc.1"
	settings    = "/etc/default/gpu_node_exporter"
	enabledUnit = "/etc/systemd/system/multi-user.target.wants/gpu_node_exporter.service"
)

func TestDist(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run(t, "make", "-C", simnode.Repository(), "release", "DIST="+dist, "VERSION="+distVersion)
	file := func(pattern string) string { return matching(t, filepath.Join(dist, pattern))[0] }

	t.Run("checksums", func(t *testing.T) {
		if checked := run(t, "env", "-C", dist, "sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, ": OK") != 8 {
			t.Errorf("want three formats for two machines, the image and the chart, got:\n%s", checked)
		}
	})
	t.Run("amd64 on glibc 2.28", func(t *testing.T) { testOldGlibc(t, unpack(t, file("*linux-amd64.tar.gz"))) })
	t.Run("arm64 on glibc 2.28", func(t *testing.T) { testArm(t, unpack(t, file("*linux-arm64.tar.gz"))) })
	t.Run("image", func(t *testing.T) {
		for arch, start := range map[string][]string{"amd64": {"chroot"}, "arm64": {"qemu-aarch64", "-L"}} {
			b := newBuildah(t) // Each has its own store, since buildah 1.28 gives all images of one archive the same ID.
			root := succeed(t, b.command("mount", succeed(t, b.command("from", "--quiet", "--arch="+arch, "oci-archive:"+file("*.oci.tar")))))
			program := map[string]string{"amd64": "", "arm64": root}[arch] + "/usr/local/bin/gpu_node_exporter"
			wantText(t, run(t, start[0], append(start[1:], root, program, "--version")...), "version "+distVersion, "linux/"+arch)
		}
	})
	t.Run("chart", func(t *testing.T) {
		wantText(t, run(t, kubernetesTool(t, "helm"), "show", "chart", file("*.tgz")), "version: 1.2.3-rc.1", "appVersion: "+distVersion)
		wantText(t, run(t, kubernetesTool(t, "helm"), append([]string{"template", file("*.tgz"), "--set=prometheusRule.enabled=true,dashboards.enabled=true"}, anImage...)...), "GPUNodeGPULost", "gpunode-fleet")
	})
	t.Run("arm64 packages", func(t *testing.T) {
		wantText(t, run(t, "dpkg-deb", "--field", file("*arm64.deb")), "Architecture: arm64", "Version: 1.2.3~rc.1-1")
		wantText(t, run(t, "rpm", "--dbpath", t.TempDir(), "-qp", file("*aarch64.rpm")), packageName+"-1.2.3~rc.1-1.aarch64")
		root := t.TempDir()
		run(t, "dpkg-deb", "--extract", file("*arm64.deb"), root)
		wantHelpFiles(t, root+"/usr", "vendor-completions")
		wantText(t, run(t, "qemu-aarch64", "-L", sysroot("aarch64"), root+"/usr/bin/gpu_node_exporter", "--version"), "linux/arm64")
	})
	for _, path := range []string{"/usr/bin/gpu_node_exporter", settings, enabledUnit, "/var/lib/gpu_node_exporter"} {
		if exists(path) {
			t.Fatalf("%s exists, and installing and removing the packages would destroy it", path)
		}
	}
	t.Run("deb", func(t *testing.T) { testDeb(t, file("*amd64.deb")) })
	t.Run("rpm", func(t *testing.T) { testRPM(t, file("*x86_64.rpm")) })
}

func sysroot(machine string) string {
	return inRepository(fmt.Sprintf(".tools/sysroot-%s/%[1]s-conda-linux-gnu/sysroot", machine))
}

func unpack(t *testing.T, tarball string) (binary string) {
	prefix := t.TempDir()
	run(t, "tar", "-C", prefix, "--strip-components=1", "-xf", tarball)
	wantRulesAndDashboards(t, prefix)
	wantHelpFiles(t, prefix, "site-functions")
	return prefix + "/bin/gpu_node_exporter"
}

// nodeFor has a stand-in for NVML that a release's compiler has built.
func nodeFor(t *testing.T, arch string) *simnode.Node {
	node := harness.NewHGX(t)
	compile := exec.Command(harness.Tool(t, "release-cc-"+arch), "-shared", "-fPIC", "-w", "-Wl,-Bsymbolic", "-DDRIVER=580",
		"-I"+simnode.NVMLHeaders(), "-o", node.Library(), "control.c", "library.c", "device.c", "partitions.c", "-ldl", "-lpthread")
	compile.Dir = inRepository("fixtures/nvml")
	succeed(t, compile)
	return node
}

// testOldGlibc mounts the old glibc over this machine's, for itself alone, so that the NVML process gets it too.
func testOldGlibc(t *testing.T, binary string) {
	libraries := sysroot("x86_64") + "/lib64"
	old := []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /usr/lib/x86_64-linux-gnu && LD_LIBRARY_PATH="$0" exec "$@"`, libraries}
	wantText(t, run(t, old[0], append(old[1:], "/usr/lib/x86_64-linux-gnu/libc.so.6")...), "version 2.28")
	wantText(t, run(t, old[0], append(old[1:], binary, "--version")...), "version "+distVersion, "linux/amd64")
	wantHealthyCheck(t, nodeFor(t, "amd64"), append(old, binary)...)
	address := harness.FreeAddress(t)
	harness.Spawn(t, exec.Command(binary, harness.Flags(nodeFor(t, "amd64"), "--web.listen-address="+address)...))
	harness.AwaitAt(t, address, harness.Has(1, "gpunode_build_info", "version", distVersion))
	if strings.Contains(read(t, binary), simnode.Repository()+"/") {
		t.Error("the binary names the directory that it was built in")
	}
}

// testArm has the kernel start qemu, since the exporter runs itself again as its NVML process.
// The rule for that lasts only as long as a user namespace of its own, which takes Linux 6.7.
func testArm(t *testing.T, binary string) {
	const armProgram = `:arm64:M:16:\x02\x00\xb7\x00::/usr/bin/qemu-aarch64:`
	emulated := []string{"env", "QEMU_LD_PREFIX=" + sysroot("aarch64"), "unshare", "--map-root-user", "--mount", "sh", "-c",
		`mount -t binfmt_misc none "$0" && printf %s '` + armProgram + `' >"$0/register" && exec "$@"`, t.TempDir(), binary}
	wantText(t, run(t, emulated[0], append(emulated[1:], "--version")...), "version "+distVersion, "linux/arm64")
	wantHealthyCheck(t, nodeFor(t, "arm64"), emulated...)
}

func wantInstalled(t *testing.T) {
	t.Helper()
	wantHealthyCheck(t, harness.NewHGX(t), "/usr/bin/gpu_node_exporter")
	wantRulesAndDashboards(t, "/usr")
	wantText(t, read(t, enabledUnit), "ExecStart=/usr/bin/gpu_node_exporter ")
}

func wantGone(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if exists(path) {
			t.Errorf("%s is left", path)
		}
	}
}

const ownSettings = "NODE_FLAGS=\"--expect.gpus=8\"\n"

func testDeb(t *testing.T, deb string) {
	t.Cleanup(func() { run(t, "dpkg", "--purge", packageName) })
	run(t, "dpkg", "--install", deb)
	wantInstalled(t)

	write(t, settings, ownSettings, 0o644)
	state := write(t, "/var/lib/gpu_node_exporter/kept", "", 0o644)
	run(t, "systemctl", "disable", "gpu_node_exporter")
	run(t, "dpkg", "--install", deb)
	wantGone(t, enabledUnit)
	run(t, "dpkg", "--remove", packageName)
	wantGone(t, "/usr/bin/gpu_node_exporter", "/usr/share/gpu_node_exporter")
	if read(t, settings) != ownSettings || !exists(state) {
		t.Error("an upgrade and a removal must keep the settings and the state")
	}
	run(t, "dpkg", "--purge", packageName)
	wantGone(t, settings, filepath.Dir(state))
}

func testRPM(t *testing.T, file string) {
	database := t.TempDir()
	// This machine's glibc is not in rpm's database.
	rpm := func(arguments ...string) *exec.Cmd {
		return exec.Command("rpm", append([]string{"--dbpath", database, "--nodeps"}, arguments...)...)
	}
	t.Cleanup(func() {
		_ = rpm("--erase", packageName).Run()
		_ = os.Remove(settings + ".rpmsave")
	})
	succeed(t, rpm("--install", file))
	wantInstalled(t)
	wantHelpFiles(t, "/usr", "site-functions")

	write(t, settings, ownSettings, 0o644)
	succeed(t, rpm("--reinstall", file))
	wantInstalled(t)
	succeed(t, rpm("--erase", packageName))
	wantGone(t, "/usr/bin/gpu_node_exporter", "/usr/share/gpu_node_exporter", "/usr/share/doc/gpu_node_exporter", enabledUnit)
	wantText(t, read(t, settings+".rpmsave"), ownSettings)
}

func TestPackageVersionsAreValidAndInOrder(t *testing.T) {
	t.Parallel()
	previous := "0"
	for i, described := range []string{
		"unknown", "fedcba9", "1234567", "abc1234-dirty", "v0.1.0", "v1.2.0-rc.1", "v1.2.0-rc.1-2-gabc1234", "v1.2.0",
		"v1.2.0-3-gfff1234", "v1.2.0-3-gfff1234-dirty", "v1.2.0-12-g0001234", "1.10.0",
	} {
		version := run(t, inRepository("deploy/release/package-version.sh"), described, fmt.Sprint(1_800_000_000+i))
		run(t, "dpkg", "--validate-version", version)
		run(t, "dpkg", "--compare-versions", previous+"-1", "lt", version+"-1")
		order := run(t, "rpm", "--eval", fmt.Sprintf("%%{lua:print(rpm.vercmp(%q, %q))}", previous, version))
		if order != "-1" || strings.Contains(version, "-") {
			t.Errorf("%s gave %s, which rpm does not take as later than %s", described, version, previous)
		}
		previous = version
	}
}

func TestATarballOfTheSourceKnowsItsVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	wantText(t, run(t, "sh", "-ec", `cd "$0"; git init -q; (cd "$1"; tar -c .gitattributes Makefile deploy/release) | tar -x
		git add .; git -c user.name=test -c user.email=test@example.org commit -qm test; git tag v7.8.9
		git archive --prefix=unpacked/ v7.8.9 | tar -x; rm -rf .git; make -C unpacked --dry-run build`, dir, simnode.Repository()), "version.Version=v7.8.9 ")
}
