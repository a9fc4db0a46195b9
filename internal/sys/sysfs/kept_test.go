package sysfs

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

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
