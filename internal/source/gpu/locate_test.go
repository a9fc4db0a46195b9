package gpu

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNVMLIsFoundWhereEachSystemKeepsIt(t *testing.T) {
	t.Setenv("LD_LIBRARY_PATH", "")
	for _, dir := range []string{
		"run/nvidia/driver/usr/lib64", "home/kubernetes/bin/nvidia/lib64", "usr/lib/nvidia", "usr/lib/nvidia/tesla", "usr/local/glibc/usr/lib",
		"usr/local/lib", "opt/nvidia/570.1/6.6.0-flatcar/usr/lib64", "usr/lib64",
	} {
		root := t.TempDir()
		for name, content := range map[string]string{
			dir + "/" + libraryName: "", "opt/nvidia/535.2/6.6.0-flatcar/usr/lib64/" + libraryName: "",
			"sys/module/nvidia/version": "570.1\n", "proc/sys/kernel/osrelease": "6.6.0-flatcar\n",
		} {
			if path := filepath.Join(root, name); os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), 0o644) != nil {
				t.Fatal("cannot write", path)
			}
		}
		if got := (Options{Rootfs: root, Sysfs: root + "/sys", Procfs: root + "/proc"}).libraries(); len(got) != 2 || got[0] != filepath.Join(root, dir, libraryName) {
			t.Errorf("%s: %v", dir, got)
		}
	}
}
