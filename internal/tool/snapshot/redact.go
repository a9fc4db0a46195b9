package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/rewrite"
)

// What identifies a machine wherever it stands: a UUID, and a GUID as sysfs spells it or as it ends a device's name.
const uuidShape, guidShape = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`, `[0-9a-f]{4}(?::[0-9a-f]{4}){3}|[0-9a-f]{16}\b`

var (
	uuidOrGUID = regexp.MustCompile(`(?i)` + uuidShape + `|` + guidShape)
	wholeID    = regexp.MustCompile(`(?i)^(?:GPU-|MIG-)*(?:` + uuidShape + `|` + guidShape + `)(?:/\d+)*$`)
	// macName is an interface that is named after its MAC address.
	macName = regexp.MustCompile(`^enx[0-9a-f]{12}`)
	// safeText is all that is kept of free text, which may hold any name in any spelling.
	safeText = regexp.MustCompile(`Xid \(PCI:[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\): \d{1,3}\b|\(NVML error \d{1,3}\)|` +
		`no answer in time|permission denied|operation not permitted|no such file or directory|input/output error`)
)

// Redact returns a copy without what identifies the machine and its users. Equal values stay equal, and others distinct.
//
// A field's redact tag gives the kind of name that it holds. Free text, of kind "text", is dropped: no check relies on it.
func (f *File) Redact() (*File, error) {
	// The readings share parts with each other and with their sources, which a trip through JSON parts.
	content, err := json.Marshal(f)
	if err != nil {
		return nil, err
	}
	f = &File{}
	if err := json.Unmarshal(content, f); err != nil {
		return nil, err
	}
	r := &redactor{aliases: map[string]string{}, counts: map[string]int{}, scripts: f.scriptNames()}
	// The patterns of the site's kinds of node may name hosts, and would not match an alias.
	*f.Options = health.OptionsFor(checks.All, f.Readings, *f.Memory, *f.Options)
	f.Options.Accept = r.resolveDevices(f.Options.Accept, f.targets(), f.Readings.PCI)
	rewrite.Strings(f, r.redactField)
	for i, incident := range f.Memory.History.Incidents {
		if incident.Part.Kind != "" {
			f.Memory.History.Incidents[i].Where = incident.Part.String()
		}
	}
	f.Redacted = true
	return f, nil
}

type redactor struct {
	// aliases is by kind and value, and counts by kind.
	aliases map[string]string
	counts  map[string]int
	// scripts holds their names, which unlike those of other parts are a site's own words.
	scripts map[string]bool
}

func (f *File) scriptNames() map[string]bool {
	names := map[string]bool{}
	for _, script := range f.Options.Scripts {
		names[script.Name] = true
	}
	for _, i := range f.Memory.History.Incidents {
		names[i.Part.Label] = names[i.Part.Label] || i.Part.Kind == model.KindScript
	}
	for _, held := range f.Memory.Boot.Held {
		names[held.Device.Name] = names[held.Device.Name] || held.Kind == model.KindScript
	}
	return names
}

// resolveDevices names each accepted part by its address or its RDMA device, and not by whatever a user has typed.
func (r *redactor) resolveDevices(accepted []health.Acceptance, targets []model.Target, bus *model.PCIReading) (resolved []health.Acceptance) {
	for _, address := range bus.Listed {
		targets = append(targets, model.Target{Part: model.Part{Address: address}})
	}
	for _, a := range accepted {
		if r.scripts[a.Device] || strings.HasPrefix(a.Device, "/") { // whose tag takes care of it
			resolved = append(resolved, a)
			continue
		}
		named := inventory.Named(a.Device, targets)
		if len(named) == 0 {
			a.Device = r.redactField("device", a.Device)
			resolved = append(resolved, a)
		}
		for _, t := range named {
			a.Device = strings.TrimSuffix(cmp.Or(t.Part.Address, t.Part.Label, strings.Join(t.Part.RDMANames, ""))+"/"+t.Port, "/")
			resolved = append(resolved, a)
		}
	}
	return resolved
}

// alias is the same for the same value. Counting, unlike a hash, gives nothing away.
func (r *redactor) alias(kind, value string, spell func(int) string) string {
	key := kind + " " + value
	if r.aliases[key] == "" {
		r.counts[kind]++
		r.aliases[key] = spell(r.counts[kind])
	}
	return r.aliases[key]
}

func (r *redactor) redactField(kind, value string) string {
	switch {
	case value == "":
		return ""
	case kind == "text":
		return strings.Join(append(safeText.FindAllString(value, -1), "(redacted)"), " ")
	case kind == "label" && strings.HasPrefix(value, "/"):
		return r.alias("mount", value, func(n int) string { return fmt.Sprint("/mount-", n) })
	case kind == "label" && r.scripts[value]:
		kind = "script"
	case kind == "netdev" && !macName.MatchString(value), kind == "", kind == "label":
		return r.redactIDs(value)
	case (kind == "uuid" || kind == "guid") && wholeID.MatchString(value):
		return r.redactIDs(value)
	}
	return r.alias(kind, value, func(n int) string { return fmt.Sprintf("%s-%d", kind, n) })
}

// redactIDs keeps each one's shape, and leaves the zeros that stand for none.
func (r *redactor) redactIDs(value string) string {
	return uuidOrGUID.ReplaceAllStringFunc(value, func(id string) string {
		digits := strings.ToLower(strings.NewReplacer(":", "", "-", "").Replace(id))
		switch {
		case strings.Trim(digits, "0") == "":
			return id
		case strings.Contains(id, "-"):
			return r.alias("uuid", digits, func(n int) string { return fmt.Sprintf("ffffffff-ffff-4fff-8fff-%012x", n) })
		}
		alias := r.alias("guid", digits, func(n int) string { return fmt.Sprintf("ffff:ffff:ffff:%04x", n) })
		if !strings.Contains(id, ":") {
			return strings.ReplaceAll(alias, ":", "")
		}
		return alias
	})
}
