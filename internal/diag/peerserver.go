package diag

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/perftest"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
)

const (
	portsRoute, receiveRoute, doneRoute = "/diag/v1/ports", "/diag/v1/receive", "/diag/v1/done"

	maxPeerBytes   = 64 << 10
	maxPeerSeconds = 24 * 60 * 60
)

// receiveRequest only chooses among the peer's own ports. None of its text reaches a command line.
type receiveRequest struct {
	Port      string `json:"port"`
	Seconds   int    `json:"seconds"`
	GPUMemory bool   `json:"gpu_memory"`
}

// receiveReply comes twice: with the TCP port and any job at once, and with any error when perftest has ended.
type receiveReply struct {
	TCPPort uint16 `json:"tcp_port,omitempty"`
	Job     string `json:"job,omitempty"`
	Error   string `json:"error,omitempty"`
}

type peerServer struct {
	program *perftest.Program
	ports   []port
	timeout time.Duration
	// job is empty unless one has started on this node.
	job func() string
	// turn is held while a perftest runs.
	turn chan struct{}
}

// ServePeer lets another node's diag write to this node's ports, until that says that it is done.
// It hears only one that has the Secret.
func ServePeer(ctx context.Context, n *node.Node, first *model.Snapshot, before *monitor.Evaluation, options Options, address string, listening func(net.Addr)) error {
	r, err := newRun(ctx, n, first, before, options)
	if err != nil {
		return err
	}
	if err := r.refusal(); err != nil {
		return err
	}
	trust, err := r.Secret.tlsConfig(listenerRole, leaderRole)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	s := &peerServer{timeout: r.Timeout, job: r.jobForPeer, turn: make(chan struct{}, 1)}
	if s.program, s.ports, err = r.openPerftest(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp4", address) // perftest's own connection is IPv4
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	listening(listener.Addr())

	serving, end := context.WithCancelCause(ctx)
	defer end(nil)
	done := errors.New("done")
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+portsRoute, s.listPorts)
	routes.HandleFunc("POST "+receiveRoute, s.receive)
	routes.HandleFunc("POST "+doneRoute, func(http.ResponseWriter, *http.Request) { end(done) })
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: r.Timeout, IdleTimeout: r.Timeout, BaseContext: func(net.Listener) context.Context { return serving },
		ErrorLog: log.New(io.Discard, "", 0), // or any stranger could fill the terminal with failed handshakes
	}
	go func() { end(server.Serve(tls.NewListener(listener, trust))) }()
	<-serving.Done()
	stopping, cancel := context.WithTimeout(context.Background(), load.StopGrace)
	defer cancel()
	_ = server.Shutdown(stopping) // what is left ends with the process
	if ctx.Err() != nil {
		return load.ErrInterrupted
	} else if err := context.Cause(serving); !errors.Is(err, done) {
		return err
	}
	return nil
}

// jobForPeer is asked between two runs of perftest, when nothing of ours is on a GPU.
func (r *run) jobForPeer() string {
	s := r.node.Read(context.Background(), gpuSources)
	for _, d := range s.GPU.Devices {
		if sign := load.SignOfJob(s, d.Address); sign != "" {
			return fmt.Sprintf("the peer's GPU %d was in use: %s", d.Index, sign)
		}
	}
	return ""
}

func (s *peerServer) listPorts(w http.ResponseWriter, _ *http.Request) {
	var infos []portInfo
	for _, p := range s.ports {
		infos = append(infos, p.portInfo)
	}
	_ = json.NewEncoder(w).Encode(infos)
}

// receive runs perftest for as long as the request lasts, at most.
func (s *peerServer) receive(w http.ResponseWriter, r *http.Request) {
	var request receiveRequest
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxPeerBytes)).Decode(&request)
	i := slices.IndexFunc(s.ports, func(p port) bool { return p.Name == request.Port })
	if err != nil || i < 0 || request.Seconds < 1 || request.Seconds > maxPeerSeconds {
		http.Error(w, fmt.Sprintf("the request must name a port of this node, and 1 to %d seconds", maxPeerSeconds), http.StatusBadRequest)
		return
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-r.Context().Done():
		return
	}
	job := s.job()
	ctx, cancel := context.WithTimeoutCause(r.Context(), time.Duration(request.Seconds)*time.Second+s.timeout, errPerftestSilent)
	defer cancel()
	own := ctx.Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	receiver, err := s.program.Receive(ctx, s.ports[i].inMemory(request.GPUMemory), own, request.Seconds)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// A write fails only if the other node is gone, which ends ctx too.
	replies := json.NewEncoder(w)
	_ = replies.Encode(receiveReply{TCPPort: receiver.Address.Port(), Job: job})
	_ = http.NewResponseController(w).Flush()
	var last receiveReply
	if err := <-receiver.Ended; err != nil {
		last.Error = err.Error()
	}
	_ = replies.Encode(last)
}
