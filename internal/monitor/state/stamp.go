package state

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a file is written, replaced or removed. The zero value equals that of no file, present or not.
type Stamp struct {
	// missing is why the file cannot be looked at, and missingDir the same for its directory.
	missing, missingDir error
	inode               uint64
	size                int64
	changed             unix.Timespec
}

func StampState(dir string) Stamp { return stampOf(dir, fileName) }

func StampHistory(dir string) Stamp { return stampOf(dir, historyName) }

func StampKey(dir string) Stamp { return stampOf(dir, keyName) }

func stampOf(dir, name string) Stamp {
	var info unix.Stat_t
	if err := unix.Stat(filepath.Join(dir, name), &info); err != nil {
		return Stamp{missing: err, missingDir: unix.Stat(dir, &info)}
	}
	return Stamp{inode: info.Ino, size: info.Size, changed: info.Ctim}
}
