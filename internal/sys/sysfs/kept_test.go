package sysfs

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestTheKernelAnswersAnewThroughAKeptFile(t *testing.T) {
	const path, name = "/sys/class/net/lo/statistics", "tx_packets"
	if !Exists(path) {
		t.Skip("there is no sysfs")
	}
	var files Kept
	defer func() { files.files.closeAll() }()
	count := func(keep bool) uint64 {
		dir := Open(path, Problems{})
		defer dir.Close()
		if keep {
			_, _ = files.Attach(&dir)
		}
		return *Required(dir, name, Decimal)
	}
	for giveUp := time.Now().Add(time.Minute); len(files.files) == 0; time.Sleep(100 * time.Millisecond) {
		if count(true); time.Now().After(giveUp) {
			t.Fatal("the file is not kept")
		}
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	connection, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_ = connection.Close()
	if opened, kept := count(false), count(true); kept < opened {
		t.Errorf("%d packets by a new file, and then %d by the kept one", opened, kept)
	}
}

func TestKeptFilesGiveNoStaleValue(t *testing.T) {
	path := filepath.Join(t.TempDir(), "counters")
	file := filepath.Join(path, "errors")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, content string) { check(os.WriteFile(name, []byte(content), 0o644)) }
	age := time.Now().Add(-time.Hour)
	settle := func() {
		age = age.Add(time.Second)
		check(os.Chtimes(path, age, age))
	}
	files := &Kept{}
	want := func(step, value string, kept int64) {
		t.Helper()
		dir := Open(path, Problems{})
		defer dir.Close()
		_, err := files.Attach(&dir)
		check(err)
		if got := dir.Label("errors"); got != value || keptFiles.Load() != kept {
			t.Errorf("%s: read %q, and kept %d files", step, got, keptFiles.Load())
		}
	}

	check(os.Mkdir(path, 0o755))
	write(file, "1")
	settle()
	want("at first", "1", 1)
	write(file, "22")
	want("changed in place", "22", 1)
	write(path+".new", "3")
	check(os.Rename(path+".new", file))
	settle()
	want("replaced", "3", 1)
	check(os.RemoveAll(path))
	want("removed", "", 0)
	check(os.Mkdir(path, 0o755))
	write(file, "4")
	settle()
	want("back", "4", 1)

	files = nil
	for giveUp := time.Now().Add(time.Minute); keptFiles.Load() > 0; runtime.GC() {
		if time.Now().After(giveUp) {
			t.Fatal("the file of a device that has gone stays open")
		}
	}
}
