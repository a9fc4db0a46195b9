package owners

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

const (
	// kubeletTimeout is short because every other series waits for these few.
	kubeletTimeout  = time.Second
	maxKubeletBytes = 16 << 20
)

// claim is one device of one container, as the kubelet names it.
type claim struct {
	pod    model.Pod
	device string
}

type podList struct {
	claims []claim
	// pods holds all that it lists, with a GPU or not. It is nil if there was no answer.
	pods map[podName]bool
	// started is when it made its socket, which it does again at each start.
	started time.Time
}

type kubelet struct {
	socket    string
	adminPods *regexp.Regexp
	slot      inflight.Slot[podList]
}

// ask gives nothing on a node that has no kubelet, or whose kubelet we may not ask.
func (k *kubelet) ask(ctx context.Context) (podList, error) {
	socket, err := os.Stat(k.socket)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return podList{}, nil
	} else if err != nil {
		return podList{}, err
	}
	// The call is shared between scrapes, so it must outlive this one.
	return k.slot.Do(ctx, func() (podList, error) { return k.list(context.WithoutCancel(ctx), socket.ModTime()) })
}

// list connects each time, since gRPC would back off for minutes from a kubelet that has come back.
func (k *kubelet) list(ctx context.Context, started time.Time) (podList, error) {
	connection, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", k.socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxKubeletBytes)))
	if err != nil {
		return podList{}, err
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	response, err := podresources.NewPodResourcesListerClient(connection).List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		return podList{}, err
	}
	list := podList{pods: map[podName]bool{}, started: started}
	for _, pod := range response.GetPodResources() {
		list.pods[podName{pod.GetNamespace(), pod.GetName()}] = true
		admin := k.adminPods != nil && k.adminPods.String() != "" && k.adminPods.MatchString(pod.GetNamespace()+"/"+pod.GetName())
		for _, container := range pod.GetContainers() {
			for _, device := range nvidiaDevices(container, admin) {
				list.claims = append(list.claims, claim{model.Pod{Namespace: pod.GetNamespace(), Name: pod.GetName(), Container: container.GetName()}, device})
			}
		}
	}
	return list, nil
}

func nvidiaDevices(container *podresources.ContainerResources, admin bool) []string {
	var ids []string
	for _, devices := range container.GetDevices() {
		// A bare number means a GPU only under NVIDIA's own resource names.
		for _, id := range devices.GetDeviceIds() {
			if strings.HasPrefix(devices.GetResourceName(), "nvidia.com/") || strings.HasPrefix(id, "GPU-") || strings.HasPrefix(id, "MIG-") {
				ids = append(ids, id)
			}
		}
	}
	for _, dynamic := range container.GetDynamicResources() {
		for _, resource := range dynamic.GetClaimResources() {
			if resource.GetDriverName() == "gpu.nvidia.com" && !admin {
				ids = append(ids, resource.GetDeviceName())
			}
		}
	}
	return ids
}

func pods(claims []claim, gpus []gpuNames) []model.Pod {
	var found []model.Pod
	for _, c := range claims {
		for _, g := range gpus {
			if instance, ok := g.answersTo(c.device); ok {
				c.pod.Address, c.pod.GPUInstance = g.Address, instance
				found = append(found, c.pod)
			}
		}
	}
	return distinct(found)
}

// answersTo knows the device ids of NVIDIA's plugin (UUID or index, "::N" for a shared one,
// "MIG-GPU-UUID/GI/CI" in old drivers), GKE's ("nvidia0", "nvidia0/gi1") and NVIDIA's DRA driver ("gpu-0", "gpu-0-mig-PLACEMENT").
func (g gpuNames) answersTo(id string) (instance string, ok bool) {
	id, _, _ = strings.Cut(id, "::")
	if instance, ok := g.MIGInstances[id]; ok {
		return instance, true
	}
	name, part, _ := strings.Cut(id, "/")
	part, _, _ = strings.Cut(part, "/")
	name, placement, _ := strings.Cut(name, "-mig-")
	switch {
	case name == "":
		return "", false
	case name == g.UUID, name == g.Index, name == g.Address:
		return "", true
	case g.Minor != "" && name == "gpu-"+g.Minor:
		return g.MIGPlaces[firstSlice(placement)], true
	case g.UUID != "" && name == "MIG-"+g.UUID:
		return part, true
	case g.Minor != "" && name == "nvidia"+g.Minor:
		if instance, ok := strings.CutPrefix(part, "gi"); ok {
			return instance, true
		}
		return "", true
	}
	return "", false
}

// firstSlice takes "PROFILE-ID-START", as in "1g10gb-19-4", and the earlier "ID-START-SIZE".
func firstSlice(placement string) string {
	fields := strings.Split(placement, "-")
	if _, err := strconv.Atoi(fields[0]); err == nil && len(fields) == 3 {
		return fields[1]
	}
	return fields[len(fields)-1]
}
