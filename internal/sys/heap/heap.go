// Package heap hands a process's spare memory back to the node between scrapes.
package heap

import (
	"runtime"
	"runtime/debug"
	"time"
)

// quietAfter is longer than the pause between the scrapes of a client that polls.
const quietAfter = 2 * time.Second

// Trimmer is for a process that works in short bursts. Go would keep each burst's garbage, which is most of the
// heap, for the next one. It is safe for concurrent use.
type Trimmer struct{ timer *time.Timer }

// NewTrimmer counts the process's start as a burst.
func NewTrimmer() *Trimmer {
	runtime.MemProfileRate = 0 // nothing serves the profile, whose table grows to 1.4 MB
	return &Trimmer{time.AfterFunc(quietAfter, trim)}
}

func trim() {
	runtime.GC() // what a sync.Pool holds, such as a gzip writer, outlasts one collection
	debug.FreeOSMemory()
}

// Worked notes the end of a burst. The heap is trimmed unless another follows soon.
func (t *Trimmer) Worked() { t.timer.Reset(quietAfter) }
