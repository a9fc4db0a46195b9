// This offers the kubelet the GPUs whose UUIDs it is given, as NVIDIA's device plugin does.
package main

import (
	"context"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

type plugin struct {
	api.UnimplementedDevicePluginServer
}

func (plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

func (plugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	var list api.ListAndWatchResponse
	for _, uuid := range os.Args[1:] {
		list.Devices = append(list.Devices, &api.Device{ID: uuid, Health: api.Healthy})
	}
	err := stream.Send(&list)
	<-stream.Context().Done()
	return err
}

func (plugin) Allocate(context.Context, *api.AllocateRequest) (*api.AllocateResponse, error) {
	return &api.AllocateResponse{ContainerResponses: []*api.ContainerAllocateResponse{{}}}, nil
}

func main() {
	const endpoint = "gpu.sock"
	listener, err := net.Listen("unix", api.DevicePluginPath+endpoint)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	api.RegisterDevicePluginServer(server, plugin{})
	go func() { log.Fatal(server.Serve(listener)) }()
	kubelet, err := grpc.NewClient("unix:"+api.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err == nil {
		request := &api.RegisterRequest{Version: api.Version, Endpoint: endpoint, ResourceName: "nvidia.com/gpu"}
		_, err = api.NewRegistrationClient(kubelet).Register(context.Background(), request)
	}
	if err != nil {
		log.Fatal(err)
	}
	select {}
}
