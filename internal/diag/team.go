package diag

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
)

const (
	// MaxTeamSize keeps the sums of eight GPUs on each node exact.
	MaxTeamSize = 8192
	// maxReportBytes is for all that one node says in a test.
	maxReportBytes = 16 << 10
	// reportTimeouts is how many times Options.Timeout a node may take between two reports. Its child is killed sooner if it hangs.
	reportTimeouts = 5
)

// Team is the nodes that run one all-reduce together. The one of rank 0 listens at Leader, and passes each one's reports on to all.
type Team struct {
	Size, Rank int
	Leader     string
}

// report is what a node tells the others before and after each all-reduce.
type report struct {
	Rank, Size    int
	Host          string
	Status        model.TestStatus
	Reason        string
	Hung, Aborted bool
	Value         float64
	GPUs          int
	HasRDMA       bool
	ID            []byte
	Bytes         int64
}

type link struct {
	net.Conn
	incoming *json.Decoder
}

func newLink(c net.Conn, limit int) *link {
	return &link{c, json.NewDecoder(io.LimitReader(c, int64(limit)))}
}

// meeting holds the leader's links to the others by rank, or another node's one link. A node that is alone has none.
type meeting struct {
	Team
	ctx     context.Context
	timeout time.Duration
	links   []*link
}

func (r *run) meetTeam() (m *meeting, err error) {
	m = &meeting{Team: r.Team, ctx: r.ctx, timeout: reportTimeouts * r.Timeout}
	ctx, cancel := context.WithTimeout(r.ctx, r.Timeout)
	defer cancel()
	switch {
	case r.Team.Size == 0:
	case r.Team.Rank == 0:
		err = m.gather(ctx, r.Secret)
	default:
		err = m.join(ctx, r.Secret)
	}
	if err != nil {
		m.close()
	}
	return m, m.explain(err)
}

// declineTeam tells the other nodes why this one runs nothing, so that they need not wait.
func (r *run) declineTeam(reason error) {
	if m, err := r.meetTeam(); err == nil {
		_, _ = m.exchange(report{Host: r.first.Host.Name, Status: model.TestSkipped, Reason: reason.Error()}) // the run has an error of its own
		m.close()
	}
}

func (m *meeting) gather(ctx context.Context, secret Secret) error {
	trust, err := secret.tlsConfig(listenerRole, leaderRole)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(m.Leader)
	listener, err := tls.Listen("tcp", ":"+port, trust) // a node's own name often resolves to its loopback address
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	type arrival struct {
		report
		*link
	}
	arrivals := make(chan arrival, m.Size)
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go func() {
				deadline, _ := ctx.Deadline()
				a := arrival{link: newLink(c, maxReportBytes)}
				if c.SetDeadline(deadline) != nil || a.incoming.Decode(&a.report) != nil {
					_ = c.Close() // a stranger
					return
				}
				arrivals <- a
			}()
		}
	}()
	m.links = make([]*link, m.Size-1)
	for joined := 1; joined < m.Size; joined++ {
		select {
		case a := <-arrivals:
			if a.Size != m.Size || a.Rank < 1 || a.Rank >= m.Size || m.links[a.Rank-1] != nil {
				return errors.Join(fmt.Errorf("a node joined as number %d of %d, which is taken or does not fit a team of %d", a.Rank, a.Size, m.Size), a.Close())
			}
			m.links[a.Rank-1] = a.link
		case <-ctx.Done():
			return fmt.Errorf("only %d of %d nodes joined in time (--timeout); the first that is missing has the node rank %d", joined, m.Size, slices.Index(m.links, nil)+1)
		}
	}
	return nil
}

// join waits for a leader that does not listen yet, since a scheduler starts all at once.
func (m *meeting) join(ctx context.Context, secret Secret) error {
	trust, err := secret.tlsConfig(leaderRole, listenerRole)
	if err != nil {
		return err
	}
	for {
		c, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", m.Leader)
		if err == nil {
			m.links = []*link{newLink(c, m.Size*maxReportBytes)}
			return json.NewEncoder(c).Encode(report{Rank: m.Rank, Size: m.Size})
		}
		if deadline, _ := ctx.Deadline(); errors.Is(err, errWrongSecret) || ctx.Err() != nil || time.Until(deadline) < 2*readPeriod {
			return fmt.Errorf("the first node, %s, could not be joined: %w", m.Leader, err)
		}
		time.Sleep(readPeriod)
	}
}

// exchange returns every node's report, in the order of their ranks.
func (m *meeting) exchange(own report) (all []report, err error) {
	if m.Size == 0 {
		return []report{own}, nil
	}
	defer context.AfterFunc(m.ctx, m.close)()
	for _, l := range m.links {
		_ = l.SetDeadline(time.Now().Add(m.timeout)) // a closed link fails below
	}
	if own.Reason = peerText(own.Reason); m.Rank == 0 {
		all = m.relay(own)
	} else if err = json.NewEncoder(m.links[0]).Encode(own); err == nil {
		err = m.links[0].incoming.Decode(&all)
	}
	if err == nil && len(all) != m.Size {
		err = fmt.Errorf("it reported on %d nodes", len(all))
	}
	if err != nil {
		return nil, m.explain(fmt.Errorf("the first node, or one that it waited for, has left: %w", err))
	}
	for i := range all {
		all[i].Host, all[i].Reason = peerText(all[i].Host), peerText(all[i].Reason)
	}
	return all, m.explain(m.ctx.Err())
}

func (m *meeting) relay(own report) []report {
	all := []report{own}
	for i, l := range m.links {
		var other report
		if err := l.incoming.Decode(&other); err != nil {
			other = report{Host: own.Host, Status: model.TestSkipped, Reason: fmt.Sprintf("the node of rank %d has left: %v", i+1, err)}
		}
		all = append(all, other)
	}
	for _, l := range m.links {
		_ = json.NewEncoder(l).Encode(all) // one that has left is noticed at the next exchange
	}
	return all
}

func (m *meeting) explain(err error) error {
	if err != nil && m.ctx.Err() != nil {
		return load.ErrInterrupted
	}
	return err
}

func (m *meeting) close() {
	for _, l := range m.links {
		if l != nil {
			_ = l.Close()
		}
	}
}
