//go:build browser

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestStatusPageShowsJobsRepairsAndWhatIsLostOnAPhone(t *testing.T) {
	node := harness.NewHGX(t)
	dir := node.Path("state")
	flags := []string{"--path.state=" + dir, "--collector.owners.job-map-dir=" + node.Path("jobs")}
	node.Write("jobs/3", "4711")
	exporter := harness.Serve(t, node, flags...)
	node.Break("gpu-off-bus", 3)
	exporter.Await(harness.Counts(1, "gpunode_finding_owner_info", "hpc_job", "4711"))
	exporter.Stop()

	node.Remove("jobs/3")
	node.Write("jobs/5", "4712")
	node.Break("gpu-unplugged", 3)
	node.Break("rdma-driver-unloaded", 1)
	node.Reboot()
	harness.Run(t, "maintenance", "start", "--for=2h", "--reason=<b>new riser</b>", "--path.state="+dir)
	harness.Check(t, state.SaveRepairs(dir, model.Repairs{Attempts: []model.Attempt{{
		ID: 1, Start: time.Now(), Result: model.RepairGaveUp, Reason: "the GPU is lost", Faults: []model.RepairFault{{Check: "xid", Device: model.PCIDeviceAt(node.GPUs[3].Address)}},
		Steps: []model.RepairStep{{Name: model.StepReleaseNVML, Status: model.StepDone}, {Name: model.StepReset, Status: model.StepFailed, Tries: 1}},
	}}}))
	node.InstallCUDA()
	node.VacateAll()
	node.Set("2.cuda.corrupt.host", "1")
	harness.Run(t, harness.Flags(node, "diag", "--tests=host_copy", "--gpus=2,4", "--path.state="+dir)...)

	b := open(t, harness.Serve(t, node, flags...).URL("/"))
	run(b, chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile))
	b.awaitText("#maintenance", "<b>new riser</b>")
	b.awaitText("#host", "Memory", "NVMe drive")
	b.awaitText("#jobs", "4712", "running", "4711", "left")
	b.awaitText("#repairs", "gave up", "xid 0000:5d:00.0: reset_gpu; the GPU is lost", "reset_gpu (failed)")
	b.awaitText("#history", "Reboot: ", "GPU 3", "slot 3, serial 1650000000003")
	b.awaitText("#gpus", "1650000000003", "gpu_missing")
	b.awaitText("#ports", node.NICs[1].Name+"/1")
	b.awaitText("#diag", "Left out: the tests memory,", "5 of 7 GPUs", "Keep the node drained")
	awaitTrue(b, `[...document.querySelectorAll("body *")].every(e => e.getBoundingClientRect().right <= 390)`)
	b.screenshot("status-phone-work")
}

func TestAHungDriverKeepsEachGPUsLastMinuteAndTheButtonsFindItsBursts(t *testing.T) {
	node := harness.NewHGX(t)
	for _, g := range node.GPUs {
		node.Raise(g, "pcie.0", simnode.Traffic{})
		node.Raise(g, "pcie.1", simnode.Traffic{})
	}
	bursty := node.GPUs[5]
	node.Raise(bursty, "pcie.0", simnode.Traffic{Burst: 39e9, BurstSeconds: 0.2})
	exporter := harness.Serve(t, node, "--path.state="+node.Path("state"))
	exporter.Await(harness.Between(2e10, 1e15, "gpunode_gpu_pcie_observed_bytes_total", "pci_address", bursty.Address, "direction", "rx"))
	node.Break("driver-hung", 0)
	exporter.Await(harness.Finds("gpu_driver_hung"))
	harness.Eventually(t, func() error {
		if minutes, err := state.LoadLastMinutes(node.Path("state"), []model.Incident{{ID: 1}}); len(minutes[1].GPUs) != 8 {
			return fmt.Errorf("the last minute is not saved: %w", err)
		}
		return nil
	})

	b := open(t, exporter.URL("/?incident=1"))
	awaitTrue(b, `document.querySelectorAll("#trace figure").length == 8`)
	b.awaitText("#readings", node.GPUs[0].Address, node.GPUs[7].Address, "612 / 700 W")
	evaluate[chromedp.Void](b, `document.querySelector("[value=next]").click()`)
	b.awaitText(fmt.Sprintf(`figure[data-id=%q] output`, bursty.Address), "burst in")
}
