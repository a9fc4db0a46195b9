package diag

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"gpu_node_exporter/internal/diag/perftest"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// peerPrefix tells the other node's ports from ours.
	peerPrefix   = "peer:"
	maxPeerPorts = 64
	maxPeerText  = 300
)

// peerClient talks to the diag of a second node, and to nothing else: it takes no proxy and no redirect.
type peerClient struct {
	address netip.AddrPort
	http    http.Client
}

// dialPeer waits for one that does not listen yet, since a scheduler starts both at once.
func dialPeer(ctx context.Context, name string, secret Secret, timeout time.Duration) (*peerClient, []port, error) {
	trust, err := secret.tlsConfig(leaderRole, listenerRole)
	if err != nil {
		return nil, nil, fmt.Errorf("--peer: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	connection, err := new(net.Dialer).DialContext(ctx, "tcp4", name)
	for refusal := err; errors.Is(err, syscall.ECONNREFUSED); {
		time.Sleep(readPeriod)
		if connection, err = new(net.Dialer).DialContext(ctx, "tcp4", name); err != nil && ctx.Err() != nil {
			return nil, nil, fmt.Errorf("--peer: %w", refusal)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--peer: %w", err)
	}
	address := connection.RemoteAddr().(*net.TCPAddr).AddrPort()
	_ = connection.Close()
	c := &peerClient{address: netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), http: http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: trust},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	ports, err := c.ports(ctx)
	if errors.Is(err, errWrongSecret) {
		return nil, nil, fmt.Errorf("--peer: %s is not trusted: %w", name, errWrongSecret)
	} else if err != nil {
		return nil, nil, fmt.Errorf("--peer: %s is not a diag --listen: %w", name, err)
	}
	return c, ports, nil
}

func peerText(s string) string {
	return text.Printable(text.Shorten(strings.TrimSpace(s), maxPeerText))
}

// call returns the reply's body, which the caller must close.
func (c *peerClient) call(ctx context.Context, method, route string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.address.String()+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	reply := http.MaxBytesReader(nil, response.Body, maxPeerBytes)
	if response.StatusCode != http.StatusOK {
		errorText, _ := io.ReadAll(reply)
		return nil, errors.Join(fmt.Errorf("the peer answered %d: %s", response.StatusCode, peerText(string(errorText))), reply.Close())
	}
	return reply, nil
}

func (c *peerClient) ports(ctx context.Context) (ports []port, err error) {
	reply, err := c.call(ctx, http.MethodGet, portsRoute, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Close() }()
	var infos []portInfo
	if err := json.NewDecoder(reply).Decode(&infos); err != nil {
		return nil, err
	}
	if len(infos) == 0 || len(infos) > maxPeerPorts {
		return nil, fmt.Errorf("it lists %d ports, and not 1 to %d", len(infos), maxPeerPorts)
	}
	for _, info := range infos {
		info.Name, info.Caveat = peerPrefix+peerText(info.Name), peerText(info.Caveat)
		ports = append(ports, port{portInfo: info})
	}
	return ports, nil
}

// receive has the peer run perftest until that ends, or ctx does. It also reports any job on the peer.
func (c *peerClient) receive(ctx context.Context, to port, inGPU bool, seconds int) (_ perftest.Receiver, job string, _ error) {
	request, err := json.Marshal(receiveRequest{Port: strings.TrimPrefix(to.Name, peerPrefix), Seconds: seconds, GPUMemory: inGPU})
	if err != nil {
		return perftest.Receiver{}, "", err
	}
	body, err := c.call(ctx, http.MethodPost, receiveRoute, request)
	if err != nil {
		return perftest.Receiver{}, "", err
	}
	var first, last receiveReply
	replies, ended := json.NewDecoder(body), make(chan error, 1)
	if err := replies.Decode(&first); err != nil {
		return perftest.Receiver{}, "", errors.Join(fmt.Errorf("the peer's reply: %w", err), body.Close())
	}
	go func() {
		defer close(ended)
		if err := errors.Join(replies.Decode(&last), body.Close()); err != nil {
			ended <- err
		} else if last.Error != "" {
			ended <- errors.New(peerText(last.Error))
		}
	}()
	return perftest.Receiver{Address: netip.AddrPortFrom(c.address.Addr(), first.TCPPort), Ended: ended}, peerText(first.Job), nil
}

// finish lets the peer exit, also after Ctrl-C.
func (c *peerClient) finish() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if reply, err := c.call(ctx, http.MethodPost, doneRoute, nil); err == nil {
		_ = reply.Close()
	}
}
