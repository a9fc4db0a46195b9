package events

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// codeSink passes on the code of each event.
type codeSink chan int

func (s codeSink) Record(_, _ uint64, _ time.Time, events []kernlog.Event) {
	for _, event := range events {
		s <- event.Code
	}
}

func (codeSink) Status(*model.Problem) {}

func TestFollowingAFileThatGrowsInPiecesAndIsReplaced(t *testing.T) {
	const opening = ",5,-;NVRM: Xid (PCI:0000:01:00): "
	path := filepath.Join(t.TempDir(), "kmsg")
	write := func(flag int, content string) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|flag, 0o644)
		if err == nil {
			_, err = file.WriteString(content)
		}
		if err != nil || file.Close() != nil {
			t.Fatal(err)
		}
	}
	codes := make(codeSink, 10)
	expect := func(want int) {
		t.Helper()
		select {
		case got := <-codes:
			if got != want {
				t.Fatalf("got Xid %d, want %d", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no Xid %d", want)
		}
	}
	write(0, "3,6"+opening+"1, counted before\n3,7"+opening+"2, "+strings.Repeat("x", 1<<20)+"\n3,8"+opening+"3")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go Follow(ctx, FollowOptions{Path: path, Resume: 7}, codes)
	expect(2)
	write(os.O_APPEND, "1, finished now\n")
	expect(31)
	// In this order the file is never empty, which would make all that follows new.
	const shorter = "3,8" + opening + "31, seen\n3,9" + opening + "43, new\n"
	write(0, shorter)
	if err := os.Truncate(path, int64(len(shorter))); err != nil {
		t.Fatal(err)
	}
	expect(43)
}
