package sysfs

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// maxKeptFiles is ten times what a server with 8 GPUs needs. The kernel holds a page for each.
var maxKeptFiles = sync.OnceValue(func() int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int64(min(8192, limit.Cur/4))
})

var keptFiles atomic.Int64

// Kept holds the names and open files of a directory that every scrape reads, since opening a file costs three times
// what reading it does. It holds no value: sysfs asks the driver anew for each read at offset 0.
// The zero value is ready to use, by one goroutine at a time.
type Kept struct {
	inode   uint64
	changed unix.Timespec
	names   []string
	files   descriptors
}

type descriptors map[string]int

func (files descriptors) close(name string) {
	_ = unix.Close(files[name])
	delete(files, name)
	keptFiles.Add(-1)
}

func (files descriptors) closeAll() {
	for name := range files {
		files.close(name)
	}
}

// Attach lists the directory, and makes its reads use the kept files. It starts afresh if that is another directory, or has changed.
func (k *Kept) Attach(d *Dir) (names []string, err error) {
	if k.files == nil {
		k.files = descriptors{}
		runtime.AddCleanup(k, descriptors.closeAll, k.files) // for when the device has gone
	}
	var info unix.Stat_t
	known := d.err == nil && unix.Fstat(d.fd, &info) == nil
	if !known || k.inode != info.Ino || k.changed != info.Mtim {
		k.files.closeAll()
		k.inode = 0
		// A directory that was changed just now may change again within the same tick of its clock.
		if k.names, err = d.Names("."); err != nil || !known || time.Since(time.Unix(info.Mtim.Unix())) < time.Second {
			return k.names, err
		}
		k.inode, k.changed = info.Ino, info.Mtim
	}
	d.kept = k
	return k.names, nil
}

// reread gives false if the file is not kept. One that fails is let go, so that the next read opens it anew.
func (k *Kept) reread(name string, buffer []byte) (n int, kept bool, err error) {
	if k == nil {
		return 0, false, nil
	}
	fd, kept := k.files[name]
	if !kept {
		return 0, false, nil
	}
	if n, err = retryInterrupted(func() (int, error) { return unix.Pread(fd, buffer, 0) }); err != nil {
		k.files.close(name)
	}
	runtime.KeepAlive(k)
	return n, true, err
}

// keep takes over a file that has just been read, if it can be read again and there is room.
func (k *Kept) keep(name string, fd int) bool {
	// The directory would not show a change to a file further down.
	if k == nil || strings.Contains(name, "/") || keptFiles.Load() >= maxKeptFiles() {
		return false
	}
	if _, err := unix.Seek(fd, 0, unix.SEEK_CUR); err != nil {
		return false
	}
	keptFiles.Add(1)
	k.files[name] = fd
	return true
}
