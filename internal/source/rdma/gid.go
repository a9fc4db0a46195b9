package rdma

import (
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

// A table has hundreds of slots and fills from the start, so its end is searched only now and then.
const (
	firstGIDSlots       = 16
	wholeSearchInterval = time.Minute
)

// gidSearch is what is kept about one port's table of GIDs.
type gidSearch struct {
	// routable is the slot in which a routable GID was last found.
	routable      string
	searchedWhole time.Time
}

// readGID returns the best RoCE v2 GID of a port, or nil if that is unknown.
func (s *Source) readGID(port sysfs.Dir, search *gidSearch) *model.GIDScope {
	if search.routable != "" && s.scopeOf(port, search.routable) == model.RoutableGID {
		return new(model.RoutableGID)
	}
	slots, whole := firstGIDSlots, search.routable != "" || time.Since(search.searchedWhole) > wholeSearchInterval
	if whole {
		names, err := port.Names("gid_attrs/types")
		if err != nil || len(names) == 0 {
			return nil
		}
		slots = len(names)
	}
	best, problems := model.NoGID, len(port.Problems)
	for slot := range slots {
		if best = max(best, s.scopeOf(port, strconv.Itoa(slot))); best == model.RoutableGID {
			search.routable = strconv.Itoa(slot)
			return &best
		}
	}
	if len(port.Problems) > problems {
		return nil
	}
	if whole {
		*search = gidSearch{searchedWhole: time.Now()}
	}
	return &best
}

// scopeOf reads one slot. An empty one refuses to tell its type.
func (s *Source) scopeOf(port sysfs.Dir, slot string) model.GIDScope {
	if port.Label("gid_attrs/types/"+slot) != "RoCE v2" {
		return model.NoGID
	}
	gid := sysfs.Required(port, "gids/"+slot, netip.ParseAddr)
	if gid == nil || gid.IsUnspecified() {
		return model.NoGID
	}
	// A pod's address on a child interface comes and goes with the pod, and is of no use to others.
	netdev := port.Label("gid_attrs/ndevs/" + slot)
	if gid.Unmap().IsLinkLocalUnicast() || strings.Contains(netdev, "/") || !sysfs.Exists(filepath.Join(s.options.Sysfs, "class/net", netdev)) {
		return model.LinkLocalGID
	}
	return model.RoutableGID
}
