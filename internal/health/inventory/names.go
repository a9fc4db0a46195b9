package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// typedAddress is a PCI address as sysfs, lspci, nvidia-smi or an Xid spells it.
var typedAddress = regexp.MustCompile(`^(?:pci:)?(?:0{0,4}([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2})(\.[0-7])?$`)

// canonical removes the differences between the ways in which people type one name.
func canonical(name string) string {
	name = strings.ToLower(strings.Join(strings.Fields(strings.Trim(name, " ,:")), ""))
	if m := typedAddress.FindStringSubmatch(name); m != nil {
		return cmp.Or(m[1], "0000") + ":" + m[2] + cmp.Or(m[3], ".0")
	}
	return name
}

// IsNameOf reports whether a name, as a finding or a metric shows it, stands for the target or its card.
func IsNameOf(name string, t model.Target) bool {
	if t.IsNode() {
		return canonical(name) == "node"
	}
	p := t.Part
	all := slices.Concat([]string{p.Address, p.UUID, p.Serial, "serial" + p.Serial, "slot" + p.Slot, p.Name(), p.String(), p.Label}, p.RDMANames)
	if p.Index != nil {
		all = append(all, fmt.Sprint("gpu", *p.Index))
	}
	for _, card := range append([]string{p.Address}, p.RDMANames...) {
		all = append(all, card+"/"+t.Port)
	}
	name = canonical(name)
	return !slices.Contains([]string{"", "serial", "slot"}, name) && !strings.HasSuffix(name, "/") &&
		slices.ContainsFunc(all, func(other string) bool { return canonical(other) == name })
}

// Named returns the targets that a name stands for, each once. A card's name stands for all its ports.
func Named(name string, candidates []model.Target) (targets []model.Target) {
	for _, t := range candidates {
		if card := (model.Target{Part: t.Part}); IsNameOf(name, card) {
			t = card
		}
		if IsNameOf(name, t) && !slices.ContainsFunc(targets, func(other model.Target) bool { return other.Port == t.Port && other.Part.Is(t.Part) }) {
			targets = append(targets, t)
		}
	}
	return targets
}

// PastTargets lists the targets of a history's incidents, the latest first.
func PastTargets(history model.History) (targets []model.Target) {
	for _, incident := range slices.Backward(history.Incidents) {
		targets = append(targets, incident.Target())
	}
	return targets
}

// Resolve finds the one card that a name stands for: one that the node has or is missing, or else one of its history.
func Resolve(name string, present []model.Target, history model.History) ([]model.Target, error) {
	targets := Named(name, append(slices.Clip(present), model.Target{}))
	if len(targets) == 0 {
		targets = Named(name, PastTargets(history))
		for i := range targets {
			// Its address may be another card's by now, which must not be taken for it.
			if targets[i].Part.UUID != "" {
				targets[i].Part.Address = ""
			}
		}
	}
	if len(targets) == 0 {
		return nil, NoSuchPart(name)
	}
	var choices []string
	for _, t := range targets {
		choices = append(choices, t.Part.Address+" ("+t.String()+")")
	}
	if slices.ContainsFunc(targets, func(t model.Target) bool {
		return model.PCISlot(t.Part.Address) != model.PCISlot(targets[0].Part.Address)
	}) {
		return nil, fmt.Errorf("%q is ambiguous; give one of %s", name, strings.Join(choices, ", "))
	}
	return targets, nil
}

// NoSuchPart is the error for a name that matches nothing.
func NoSuchPart(name string) error {
	return fmt.Errorf(`no part of this node is named %q; give a PCI address, a port such as mlx5_3/1, an RDMA device, a serial, a UUID, "GPU 3" or "slot 4"`, name)
}
