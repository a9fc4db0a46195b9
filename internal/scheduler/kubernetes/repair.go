package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// pageSize keeps a page of nodes within maxAnswerBytes.
const pageSize = 50

// clientLabels make the GPU Operator take its users of NVML off a node while they are false.
var clientLabels = []string{
	"nvidia.com/gpu.deploy.dcgm", "nvidia.com/gpu.deploy.dcgm-exporter", "nvidia.com/gpu.deploy.device-plugin", "nvidia.com/gpu.deploy.gpu-feature-discovery",
}

// Repair is Kubernetes as repair sees it.
type Repair struct {
	API             *Client
	Node, Namespace string
	// AtOnce is how many nodes may repair themselves at the same time.
	AtOnce int
	// BrakeHolds is told how many nodes are unhealthy, of those that report their health.
	BrakeHolds func(unhealthy, nodes int) bool
	// Uncordon allows Return, since a node does not say who has cordoned it.
	Uncordon bool
}

type list[T node | pod] struct {
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []T `json:"items"`
}

type pod struct {
	Metadata struct {
		metadata
		Namespace string `json:"namespace"`
		Owners    []struct {
			Kind string `json:"kind"`
		} `json:"ownerReferences"`
	} `json:"metadata"`
}

type lease struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Holder string `json:"holderIdentity"`
	} `json:"spec"`
}

func (r *Repair) nodePath() string { return "/api/v1/nodes/" + url.PathEscape(r.Node) }

func (r *Repair) get(ctx context.Context) (node, error) {
	return call[node](ctx, r.API, http.MethodGet, r.nodePath(), "", nil)
}

func (r *Repair) patch(ctx context.Context, change node) error {
	_, err := send(ctx, r.API, http.MethodPatch, r.nodePath(), "application/merge-patch+json", change)
	return err
}

// CheckIdle leaves the pods that have a GPU to the kubelet's own list.
func (r *Repair) CheckIdle(ctx context.Context, reboot bool) error {
	if own, err := r.get(ctx); err != nil {
		return fmt.Errorf("it is not known whether Kubernetes could give the node work: %w", err)
	} else if !model.OrZero(own.Spec.Unschedulable) {
		return errors.New("the node could still get work from Kubernetes; run kubectl cordon " + r.Node)
	} else if !reboot {
		return nil
	}
	query := url.Values{"fieldSelector": {"status.phase=Running,spec.nodeName=" + r.Node}, "labelSelector": {"app.kubernetes.io/name!=gpu-node-repair"}}
	pods, err := call[list[pod]](ctx, r.API, http.MethodGet, "/api/v1/pods?"+query.Encode(), "", nil)
	for _, p := range pods.Items {
		// A static pod's owner is its node.
		if m := p.Metadata; len(m.Owners) == 0 || m.Owners[0].Kind != "DaemonSet" && m.Owners[0].Kind != "Node" {
			return fmt.Errorf("a reboot would end the pod %s/%s; run kubectl drain %s", m.Namespace, m.Name, r.Node)
		}
	}
	return err
}

func (r *Repair) checkBrake(ctx context.Context) error {
	unhealthy, nodes := 0, 0
	for next := ""; ; {
		page, err := call[list[node]](ctx, r.API, http.MethodGet, fmt.Sprintf("/api/v1/nodes?limit=%d&continue=%s", pageSize, url.QueryEscape(next)), "", nil)
		if err != nil {
			return err
		}
		for _, n := range page.Items {
			if at := slices.IndexFunc(n.Status.Conditions, func(c condition) bool { return c.Type == overallCondition }); at >= 0 {
				if nodes++; n.Status.Conditions[at].Status == "True" {
					unhealthy++
				}
			}
		}
		if next = page.Metadata.Continue; next == "" {
			break
		}
	}
	if r.BrakeHolds(unhealthy, nodes) {
		return fmt.Errorf("the brake holds, since %d of %d nodes are unhealthy", unhealthy, nodes)
	}
	return nil
}

func (r *Repair) leasesPath() string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + url.PathEscape(r.Namespace) + "/leases"
}

func leaseName(place int) string { return fmt.Sprint("gpu-node-repair-", place) }

// holders returns the node that has each place, or "".
func (r *Repair) holders(ctx context.Context) (nodes []string, err error) {
	for place := range r.AtOnce {
		l, err := call[lease](ctx, r.API, http.MethodGet, r.leasesPath()+"/"+leaseName(place), "", nil)
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return nil, err
		}
		nodes = append(nodes, l.Spec.Holder)
	}
	return nodes, nil
}

// TakeTurn creates one of AtOnce Leases, which only one node can. It never expires, so a node that does not come back from its reboot keeps the others from following it.
func (r *Repair) TakeTurn(ctx context.Context, dryRun bool) error {
	if err := r.checkBrake(ctx); err != nil {
		return err
	}
	holders, err := r.holders(ctx)
	switch free := slices.Index(holders, ""); {
	case err != nil || slices.Contains(holders, r.Node):
		return err
	case free < 0:
		return fmt.Errorf("it is the turn of %s, as the Lease %s says", strings.Join(holders, ", "), leaseName(0))
	case dryRun:
		return nil
	default:
		l := lease{Metadata: metadata{Name: leaseName(free)}}
		l.Spec.Holder = r.Node
		_, err := send(ctx, r.API, http.MethodPost, r.leasesPath(), "application/json", l)
		return err
	}
}

func (r *Repair) EndTurn(ctx context.Context) error {
	holders, err := r.holders(ctx)
	if own := slices.Index(holders, r.Node); own >= 0 {
		_, err = call[lease](ctx, r.API, http.MethodDelete, r.leasesPath()+"/"+leaseName(own), "", nil)
	}
	return err
}

func (r *Repair) Return(ctx context.Context) error {
	if !r.Uncordon {
		return errors.New("without --kubernetes.uncordon, that takes kubectl uncordon " + r.Node)
	}
	var change node
	change.Spec.Unschedulable = new(false)
	return r.patch(ctx, change)
}

// Running returns the labels of the GPU Operator's clients that are on the node.
func (r *Repair) Running(ctx context.Context) ([]string, error) {
	own, err := r.get(ctx)
	return slices.DeleteFunc(slices.Clone(clientLabels), func(label string) bool { return own.Metadata.Labels[label] != "true" }), err
}

func (r *Repair) Pause(ctx context.Context, labels []string) error {
	return r.label(ctx, labels, "false")
}

func (r *Repair) Resume(ctx context.Context, labels []string) error {
	return r.label(ctx, labels, "true")
}

func (r *Repair) label(ctx context.Context, labels []string, value string) error {
	change := node{Metadata: metadata{Labels: map[string]string{}}}
	for _, label := range labels {
		if slices.Contains(clientLabels, label) {
			change.Metadata.Labels[label] = value
		}
	}
	return r.patch(ctx, change)
}
