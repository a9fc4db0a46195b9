package machine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// maxPanicRecords bounds the files that are read. Their names have their time, so the last are the latest.
const maxPanicRecords = 256

// pollLastBoot reads in the background, since a site may keep its crash dumps on a file server.
func (s *Source) pollLastBoot(ctx context.Context) *inflight.Poll[model.LastBoot] {
	return inflight.Every(ctx, 60*pollInterval, model.LastBoot{Failure: notYetRun}, func(publish func(model.LastBoot)) {
		publish(inflight.Patiently(inflight.ReadTimeout, s.readLastBoot, func() { publish(model.LastBoot{Failure: noAnswer}) }))
	})
}

func (s *Source) readLastBoot() model.LastBoot {
	last := model.LastBoot{Orderly: loggedShutdown(filepath.Join(s.Rootfs, "var/log/wtmp"))}
	latest := func(paths []string) []string { return paths[max(0, len(paths)-maxPanicRecords):] }
	// systemd moves the kernel's records to an archive, so they are known by their content.
	for _, path := range slices.Concat(latest(matching(s.Rootfs, "var/lib/systemd/pstore/dmesg-*")), latest(matching(s.Rootfs, "var/lib/systemd/pstore/*/dmesg-*")),
		latest(matching(s.Rootfs, "var/lib/systemd/pstore/*/*/dmesg-*")), latest(matching(s.Sysfs, "fs/pstore/dmesg-*"))) {
		if head, _ := sysfs.Bytes(path, 4096); bytes.HasPrefix(head, []byte("Panic#")) {
			last.Panics = append(last.Panics, fingerprint(head))
		}
	}
	// kdump takes a panic before the kernel stores it.
	for _, path := range latest(matching(s.Rootfs, "var/crash/*/*dmesg*")) {
		last.Panics = append(last.Panics, fingerprint([]byte(filepath.Base(filepath.Dir(path)))))
	}
	last.Panics = model.Union(last.Panics)
	return last
}

func fingerprint(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:6])
}

// bootOrShutdown is the id and the user of such a record, whose size differs between architectures.
var bootOrShutdown = regexp.MustCompile(`~~[\x00 ]{2}(reboot|shutdown)\x00`)

// loggedShutdown reports whether the record before that of this boot is a shutdown.
func loggedShutdown(path string) bool {
	const tailBytes = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-tailBytes, io.SeekEnd) // a shorter file is read whole
	tail, _ := io.ReadAll(io.LimitReader(file, tailBytes))
	records := bootOrShutdown.FindAllSubmatch(tail, -1)
	return slices.ContainsFunc(records[max(0, len(records)-2):], func(record [][]byte) bool { return string(record[1]) == "shutdown" })
}
