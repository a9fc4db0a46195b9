package record

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gpu_node_exporter/internal/tool/recording"
)

// File is a recording that is whole after every Flush, so that it needs no orderly end.
type File struct {
	file *os.File
	// err is the first failure. Nothing is written after it.
	err error
	// size is that of the batches written in full.
	size int64

	batch, packed bytes.Buffer
	rows          *csv.Writer
	// zip is nil for plain CSV.
	zip *gzip.Writer
}

// Create makes a recording, gzipped if the name ends in .gz. "-" is standard output.
// A full disk is not an error here but at the first Flush, since it must not keep a benchmark from running.
func Create(name string, overwrite bool) (*File, error) {
	f := &File{}
	f.file, f.err = open(name, overwrite)
	if errors.Is(f.err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; --force overwrites it", name)
	}
	if f.err != nil && !errors.Is(f.err, syscall.ENOSPC) && !errors.Is(f.err, syscall.EDQUOT) {
		return nil, f.err
	}
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		f.zip = gzip.NewWriter(&f.packed)
	}
	f.rows = csv.NewWriter(&f.batch)
	_ = f.rows.Write(recording.Header()) // a buffer takes everything
	return f, nil
}

func open(name string, overwrite bool) (*os.File, error) {
	if name == "-" {
		return os.Stdout, nil
	}
	// A pipe or a terminal holds nothing to overwrite.
	if info, err := os.Stat(name); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice|fs.ModeDir) != 0 {
		return os.OpenFile(name, os.O_WRONLY, 0)
	}
	if overwrite {
		return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// Add holds rows until the next Flush.
func (f *File) Add(rows []recording.Row) {
	for i := range rows {
		_ = f.rows.Write(rows[i].Cells())
	}
}

// Flush writes the rows held in one call, or none of them.
func (f *File) Flush() error {
	f.rows.Flush()
	defer f.batch.Reset()
	if f.err != nil || f.batch.Len() == 0 {
		return f.err
	}
	var written int
	written, f.err = f.file.Write(f.pack())
	if f.err == nil {
		f.size += int64(written)
	} else if f.file != os.Stdout { // which may hold more than our rows
		_ = f.file.Truncate(f.size)
	}
	return f.err
}

// pack makes each batch a gzip member of its own. A stream that was only flushed lacks an end, which pandas refuses.
func (f *File) pack() []byte {
	if f.zip == nil {
		return f.batch.Bytes()
	}
	f.packed.Reset()
	f.zip.Reset(&f.packed)
	_, _ = f.zip.Write(f.batch.Bytes())
	_ = f.zip.Close()
	return f.packed.Bytes()
}

// Close flushes, and returns the first failure.
func (f *File) Close() error {
	return cmp.Or(f.Flush(), f.file.Close())
}
