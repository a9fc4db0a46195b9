package inventory

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// usageWindow is how far a reading of the owners may be from a fault's start, and still say who was using the part then.
const usageWindow = time.Minute

// Users says by PCI address who last used each GPU. It is nil until that has been read.
type Users map[string]Usage

// Usage says who was using a GPU at a time.
type Usage struct {
	At     time.Time `json:"at"`
	Owners []User    `json:"owners"`
	// Gone is the time of the first reading without them.
	Gone time.Time `json:"gone,omitzero"`
}

// User is an owner of a GPU, or of one of its MIG instances.
type User struct {
	model.Owner
	GPUInstance string `json:"gpu_instance,omitempty"`
}

// learnUsers also keeps the previous reading, since a fault often kills its job before the next one.
func (n *Node) learnUsers() {
	n.earlierUsers = n.state.Users
	if n.Owners == nil || n.GPU == nil || n.GPU.State == model.NVMLStarting {
		return
	}
	now := Users{}
	add := func(address, instance string, owner model.Owner) {
		now[address] = Usage{At: n.Time, Owners: append(now[address].Owners, User{owner, instance})}
	}
	for _, job := range n.Owners.Jobs {
		add(job.Address, job.GPUInstance, model.Owner{Job: job.ID})
	}
	for _, pod := range n.Owners.Pods {
		add(pod.Address, pod.GPUInstance, model.Owner{Namespace: pod.Namespace, Pod: pod.Name})
	}
	for address, usage := range n.earlierUsers {
		if _, inUse := now[address]; !inUse && n.Within(usageWindow, usage.At) {
			if n.Owners.Failure == nil {
				usage.Gone = cmp.Or(usage.Gone, n.Time)
			}
			now[address] = usage
		}
	}
	n.state.Users = now
}

// OwnersKnownBefore reports whether an earlier reading has already shown who uses the GPUs.
func (n *Node) OwnersKnownBefore() bool { return n.earlierUsers != nil }

// OwnersOf returns who was using a part at a time. The owners of a port or a bridge are those of the GPUs that it serves.
// If instances are given, the owners of a GPU's other MIG instances are left out.
func (n *Node) OwnersOf(p model.Part, at time.Time, instances []string) []model.Owner {
	var owners []model.Owner
	for _, reading := range []Users{n.earlierUsers, n.state.Users} {
		for address, usage := range reading {
			if usage.At.Sub(at).Abs() <= usageWindow && (usage.Gone.IsZero() || !at.After(usage.Gone)) && n.dependsOn(address, p) {
				for _, user := range usage.Owners {
					if len(instances) == 0 || user.GPUInstance == "" || slices.Contains(instances, user.GPUInstance) {
						owners = append(owners, user.Owner)
					}
				}
			}
		}
	}
	slices.SortFunc(owners, func(a, b model.Owner) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(owners)
}

func (n *Node) dependsOn(gpu string, p model.Part) bool {
	if p.Kind.OfHost() {
		return true
	} else if p.Kind != "" {
		return p.Address == gpu || slices.Contains(p.Serves, gpu)
	}
	below := slices.Concat(n.behind(p.Address, model.KindGPU), n.behind(p.Address, model.KindNIC))
	// A part with nothing below it is an NVSwitch or the whole node.
	return len(below) == 0 || slices.ContainsFunc(below, func(part model.Part) bool { return n.dependsOn(gpu, part) })
}

// CurrentOwners returns who is using any GPU, and false if this reading does not tell.
func (n *Node) CurrentOwners() ([]model.Owner, bool) {
	return n.OwnersOf(model.Part{}, n.Time, nil), n.Owners != nil && n.Owners.Failure == nil && n.state.Users != nil
}
