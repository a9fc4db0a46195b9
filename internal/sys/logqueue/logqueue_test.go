package logqueue

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestALogThatNobodyReadsBlocksNoWriterAndKeepsItsStart(t *testing.T) {
	out, in := io.Pipe()
	q := New(in)
	for i := range 2 * capacity {
		fmt.Fprintln(q, i)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	q.Flush(ended)

	go func() {
		q.Flush(t.Context())
		_ = in.Close()
	}()
	content, _ := io.ReadAll(out)
	if lines := strings.Fields(string(content)); len(lines) < capacity || len(lines) > capacity+1 || lines[capacity-1] != fmt.Sprint(capacity-1) {
		t.Errorf("%d lines came through", len(lines))
	}
}
