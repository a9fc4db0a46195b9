package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// filesOf lists the files of a GPU, its NIC and the bridges above them. One hardware counter stands for all.
func filesOf(t *testing.T, node *simnode.Node, index int) (files []string) {
	t.Helper()
	addresses := slices.Concat(node.PCIPath(node.GPUs[index].Address), node.PCIPath(node.NICs[index].Address)[2:])
	for _, address := range addresses {
		root := harness.Must(filepath.EvalSymlinks(node.Path(simnode.Device(address))))(t)
		harness.Check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "0000:"):
				return fs.SkipDir
			case entry.Type().IsRegular() && (!strings.Contains(path, "/hw_counters/") || entry.Name() == "out_of_buffer"):
				files = append(files, path)
			}
			return nil
		}))
	}
	return files
}

func TestNoFailedReadClearsOrInventsAFinding(t *testing.T) {
	t.Parallel()
	const index = 3
	// Each set holds faults that hide none of each other.
	for i, faults := range [][]string{
		{},
		{"port-no-sm", "pcie-fatal", "ecc-uncorrectable", "nvlink-down", "acs-on", "counter-stuck", "persistence-off"},
		{"port-slow", "verbs-unloaded", "pcie-narrow", "remap-pending", "fabric-degraded", "mig-pending", "power-limited", "old-firmware"},
		{"port-down", "pcie-nonfatal", "pcie-slow-uplink", "recovery-action", "fabric-failed", "gpu-hot", "iommu-on"},
		{"remap-failed", "fabric-not-started", "nic-hot"},
		{"gpu-off-bus", "rdma-driver-unloaded"},
	} {
		t.Run(strings.Join(faults, ","), func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			exporter := harness.Serve(t, node, "--no-collector.pcie_throughput")
			var want []string
			for _, name := range faults {
				fault, _ := simnode.FaultNamed(name)
				want = append(want, strings.TrimSpace(fault.Check+" "+fault.Apply(node, index)))
			}
			exporter.Await(harness.Finds(want...))
			expect := func(read string) {
				if err := exporter.Scrape().Meets(harness.Finds(want...)); err != nil {
					t.Errorf("without %s: %v", read, err)
				}
			}
			for _, file := range filesOf(t, node, index) {
				harness.Check(t, os.Rename(file, file+".saved"))
				harness.Check(t, os.Mkdir(file, 0o700))
				expect(file)
				harness.Check(t, os.Remove(file))
				harness.Check(t, os.Rename(file+".saved", file))
			}
			for key, value := range node.SettingsOf(node.GPUs[index]) {
				node.SetGPU(node.GPUs[index], key, []string{"!4", "!999"}[i%2]) // refused, or failed
				expect(key)
				node.SetGPU(node.GPUs[index], key, value)
			}
		})
	}
}
