package gpu

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
)

// A dead file server blocks the supervisor in the same way as this FIFO, which it opens to take its lock.
func TestASupervisorThatIsBlockedInIOBlocksNoRead(t *testing.T) {
	dir := t.TempDir()
	fifo := filepath.Join(dir, "sys")
	if unix.Mkfifo(fifo, 0o600) != nil || os.WriteFile(filepath.Join(dir, "nvidiactl"), nil, 0o600) != nil {
		t.Fatal("cannot write to", dir)
	}
	source := New(Options{Sysfs: fifo, Devfs: dir, Exclusive: true, OnFailure: func(error) {}})
	before := source.current.Load()
	go source.Run(t.Context()) // which stays blocked until the test binary exits
	<-before.replaced

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if reading := source.Read(ctx); reading.State != model.NVMLStarting {
		t.Errorf("got %+v", reading)
	}
	source.Kill()
}
