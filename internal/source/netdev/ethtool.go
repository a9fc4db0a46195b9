package netdev

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/safchain/ethtool"
	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

var (
	errNotVisible    = errors.New("no statistics, since the interface is not in this network namespace; a container needs the host's")
	errUnknownDriver = errors.New("the names of the driver's statistics are not known")
	errListChanged   = errors.New("the list of statistics changed while it was read")
)

// readStatistics takes the path of the interface's PCI function.
func (r *result) readStatistics(t target, function string) error {
	parent, err := filepath.EvalSymlinks(function)
	if err != nil { // a virtual interface, as Soft-RoCE may have
		return errUnknownDriver
	}
	socket, err := ethtool.NewEthtool()
	if err != nil {
		return err
	}
	defer socket.Close()
	info, err := socket.DriverInfo(t.netdev)
	if err != nil {
		return err
	}
	// With the host's sysfs, a container's own eth0 would pass for the host's.
	if chain := sysfs.PCIChain(parent); info.BusInfo != filepath.Base(parent) && (len(chain) == 0 || info.BusInfo != chain[len(chain)-1]) {
		return errNotVisible
	}
	name, _, _ := strings.Cut(info.Driver, "[") // as in "mlx5_core[ib_ipoib]"
	d, known := drivers[name]
	if !known {
		return errUnknownDriver
	}
	if info.NStats == 0 { // asking for none makes the kernel print a warning with a stack trace
		return unix.EOPNOTSUPP
	}
	values, err := socket.Stats(t.netdev)
	if err != nil {
		return err
	}
	// Names and values take two calls. If queues or PFC were set up between them, they do not match.
	if after, err := socket.DriverInfo(t.netdev); err != nil || after.NStats != info.NStats {
		return errListChanged
	}
	r.Statistics, r.Missing = d.translate(values, t.linkLayer == model.LinkLayerInfiniBand)
	return nil
}

// noteUnavailable logs what a user can fix, and fails the collector only for what is broken.
func (r *result) noteUnavailable(t target, err error) {
	switch {
	case errors.Is(err, errUnknownDriver):
		r.missAll(model.UnknownDriver)
	case errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, errListChanged):
		r.missAll(model.NotReported)
	case errors.Is(err, errNotVisible), errors.Is(err, unix.ENODEV):
		r.missAll(model.NotVisible)
		r.problems[t.String()] = errNotVisible
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EAFNOSUPPORT): // the second is how systemd forbids a socket
		r.missAll(model.NoPrivilege)
		r.problems[t.String()] = err
	default:
		r.missAll(model.Unreadable)
		r.err = err
	}
}
