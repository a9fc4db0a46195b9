package state

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestALockHasOneHolderEvenInADirectoryMadeAnew(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	first, second := NewLock(dir), NewLock(dir)
	defer first.Release()
	defer second.Release()
	expect := func(l *Lock, want error) {
		t.Helper()
		if err := l.TryAcquire(); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	expect(first, nil)
	expect(second, ErrLocked)
	expect(first, nil)
	first.Release()
	expect(second, nil)
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	expect(first, nil)
	expect(second, ErrLocked)
}
