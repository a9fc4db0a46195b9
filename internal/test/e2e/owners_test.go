package e2e

import (
	"context"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const (
	podInfo = "gpunode_gpu_pod_info"
	jobInfo = "gpunode_gpu_job_info"
)

type fakeKubelet struct {
	podresources.UnimplementedPodResourcesListerServer
	pods []*podresources.PodResources
	slow atomic.Bool
}

func (k *fakeKubelet) List(ctx context.Context, _ *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	if k.slow.Load() {
		<-ctx.Done()
	}
	return &podresources.ListPodResourcesResponse{PodResources: k.pods}, ctx.Err()
}

func (k *fakeKubelet) serve(t *testing.T, socket string) *grpc.Server {
	t.Helper()
	server, listener := grpc.NewServer(), harness.Must(net.Listen("unix", socket))(t)
	podresources.RegisterPodResourcesListerServer(server, k)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server
}

func podWith(name, resource string, ids ...string) *podresources.PodResources {
	return &podresources.PodResources{Name: name, Namespace: "ml", Containers: []*podresources.ContainerResources{
		{Name: "main", Devices: []*podresources.ContainerDevices{{ResourceName: resource, DeviceIds: ids}}},
	}}
}

func podClaiming(name, device string) *podresources.PodResources {
	pod := podWith(name, "")
	pod.Containers[0].DynamicResources = []*podresources.DynamicResource{{ClaimResources: []*podresources.ClaimResource{{DriverName: "gpu.nvidia.com", DeviceName: device}}}}
	return pod
}

func TestPodsOwnGPUs(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs
	node.AddMIGInstance(g[4], 0, 2, "3g.40gb", 40)
	node.AddMIGInstance(g[6], 3, 9, "1g.10gb", 10)
	node.AddMIGInstance(g[6], 4, 11, "1g.10gb", 10)
	kubelet := &fakeKubelet{pods: []*podresources.PodResources{
		podWith("train", "nvidia.com/gpu", g[0].UUID, g[1].UUID),
		podWith("shared", "nvidia.com/gpu.shared", g[2].UUID+"::0", g[2].UUID+"::3"),
		podWith("gke", "nvidia.com/gpu", "nvidia3"),
		podWith("slice", "nvidia.com/mig-3g.40gb", "MIG-"+strings.TrimPrefix(g[4].UUID, "GPU-")+"-2-3g.40gb"),
		podWith("network", "rdma/hca", "7"),
		podClaiming("claimed", "gpu-5"), podClaiming("nvidia-dcgm-exporter-dra-x7k2p", "gpu-7"),
		podClaiming("placed", "gpu-6-mig-1g10gb-19-4"), podClaiming("placed-of-old", "gpu-6-mig-19-3-1"),
	}}
	exporter := harness.Serve(t, node)
	exporter.Scrape().Expect(t, harness.Healthy, harness.Lacks(podInfo))

	server := kubelet.serve(t, node.Path("kubelet.sock"))
	owned := []harness.Condition{
		harness.Counts(8, podInfo), harness.Has(1, podInfo, "pod_name", "slice", "gpu_instance", "2"),
		harness.Has(1, podInfo, "pod_name", "placed", "gpu_instance", "11"), harness.Has(1, podInfo, "pod_name", "placed-of-old", "gpu_instance", "9"),
	}
	for i, pod := range []string{"train", "train", "shared", "gke", "slice", "claimed"} {
		owned = append(owned, harness.Has(1, podInfo, "pci_address", g[i].Address, "pod_namespace", "ml", "pod_name", pod, "container_name", "main"))
	}
	exporter.Await(owned...)

	kubelet.slow.Store(true)
	exporter.Scrape().Expect(t, harness.Lacks(podInfo), harness.Has(0, success, "collector", "owners"), harness.Counts(8, temperature), harness.Finds())
	server.Stop()
	kubelet.slow.Store(false)
	kubelet.serve(t, node.Path("kubelet.sock"))
	node.Break("gpu-off-bus", 0)
	exporter.Await(append(owned, harness.Counts(7, temperature))...)
}

func TestSlurmJobsOwnGPUsEvenLostOnes(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("proc/10/cgroup", "12:pids:/system.slice/slurmd.service\n4:devices:/slurm/uid_1000/job_71/step_0/task_0")
	node.Write("proc/11/cgroup", "4:freezer:/slurm_node7/uid_1000/job_71/step_batch")
	node.Write("proc/20/cgroup", "0::/system.slice/node7_slurmstepd.scope/job_72/step_0/user/task_0")
	node.Write("proc/30/cgroup", "0::/user.slice/job_73")
	node.SetGPU(node.GPUs[0], "pids", "10 11 30 40")
	node.SetGPU(node.GPUs[1], "pids", "20")
	exporter := harness.Serve(t, node)
	first := harness.Has(1, jobInfo, "pci_address", node.GPUs[0].Address, "hpc_job", "71", "source", "slurm")
	second := harness.Has(1, jobInfo, "pci_address", node.GPUs[1].Address, "hpc_job", "72")
	exporter.Scrape().Expect(t, first, second, harness.Counts(2, jobInfo))
	node.Break("gpu-off-bus", 1)
	exporter.Scrape().Expect(t, first, second)
	node.Remove("proc/20")
	exporter.Scrape().Expect(t, first, harness.Counts(1, jobInfo))
}

func TestTheJobMapNamesJobsAndABadFileCostsItsOwn(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: simnode.HGX})
	for name, content := range map[string]string{
		"0": "\ufeff101\r\n\r\n 102 \r\n101", "1.3": "a\"b\xff", "2": strings.Repeat("x", 257), "3": strings.Repeat("7\n", 65), "99": "no such GPU", "notes": "no GPU",
	} {
		node.Write("jobs/"+name, content)
	}
	harness.Check(t, os.Symlink(node.Path("proc/stat"), node.Path("jobs/4")))
	exporter := harness.Serve(t, node, "--collector.owners.job-map-dir="+node.Path("jobs"))
	exporter.Scrape().Expect(t, harness.Healthy, harness.Counts(3, jobInfo), harness.Has(1, jobInfo, "hpc_job", "101", "source", "job_map"),
		harness.Has(1, jobInfo, "hpc_job", "102"), harness.Has(1, jobInfo, "hpc_job", `a"b\xff`, "gpu_instance", "3", "pci_address", node.GPUs[1].Address))
	if exporter.Stop(); !strings.Contains(exporter.Output(), "longer than 256 bytes") || !strings.Contains(exporter.Output(), "more than 64 jobs") {
		t.Error("the log does not name the causes")
	}
}
