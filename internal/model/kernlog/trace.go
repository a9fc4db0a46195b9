package kernlog

import (
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/text"
)

// stackRule says which frame of a stack trace must be in NVIDIA's driver.
type stackRule uint8

const (
	anyFrame stackRule = iota + 1
	topFrame
)

const (
	// traceWindow allows for a slow serial console.
	traceWindow = 30 * time.Second
	// maxOpeningBytes leaves room for the frame in an event's text.
	maxOpeningBytes = 120
)

var (
	traceStarts = []string{"Call Trace:", "Call trace:"}
	traceEnds   = []string{"---[ end trace", "------------[ cut here ]"}
	traceBounds = slices.Concat(traceStarts, traceEnds)

	// topFrames open the line with the instruction pointer, on x86 and Arm.
	topFrames     = []string{"RIP: ", "IP: ", "pc : "}
	frameKeywords = []string{" [nvidia]", " [nvidia ", " [nvidia_"}
	nvidiaModules = []string{"nvidia", "nvidia_uvm", "nvidia_modeset", "nvidia_drm", "nvidia_peermem"}
)

// trace is a report of the kernel whose stack has not yet led into NVIDIA's driver.
type trace struct {
	// row is nil if there is none.
	row     *row
	lockup  bool
	opening string
	at      Stamp
	inStack bool
}

func (p *Parser) openTrace(by rowPattern) {
	p.trace = trace{row: by.row, lockup: by.lockup, opening: strings.Clone(text.Shorten(p.text, maxOpeningBytes)), at: p.at}
}

func (p *Parser) parseTrace() bool {
	t := &p.trace
	if t.row == nil {
		return false
	}
	distance, _ := p.at.Apart(t.at)
	starts := hasAnyPrefix(p.text, traceStarts...)
	switch {
	// A second stack is another task's.
	case distance > traceWindow, hasAnyPrefix(p.text, traceEnds...), starts && (t.inStack || t.row.stack == topFrame):
		*t = trace{}
	case starts:
		t.inStack = true
	case slices.Contains(nvidiaModules, moduleOf(p.text)) && (t.row.stack == anyFrame || hasAnyPrefix(p.text, topFrames...)):
		return p.closeTrace(t.row.kind)
	// Further down, the NIC's driver is in the stack of any interrupt that it has raised.
	case t.lockup && moduleOf(p.text) == "mlx5_core" && hasAnyPrefix(p.text, topFrames...):
		return p.closeTrace(NICDriverHang)
	}
	return false
}

func (p *Parser) closeTrace(kind Kind) bool {
	p.emit(Event{Key: Key{Kind: kind}, Text: p.trace.opening + " ... " + p.text}, nil)
	p.trace = trace{}
	return true
}

// isFrame takes "FUNCTION+0x1a/0x40", after any of the marks that kernels put before it.
func isFrame(s string) bool {
	if hasAnyPrefix(s, topFrames...) || hasAnyPrefix(s, "[<", "? ") {
		return strings.Contains(s[:min(len(s), 2*maxNameBytes)], "+0x")
	}
	_, rest := cutName(s)
	return strings.HasPrefix(rest, "+0x")
}

// moduleOf is empty for a frame marked "?", which an earlier call may have left on the stack.
func moduleOf(s string) string {
	frame, module, _ := strings.Cut(s, "+0x")
	if !isFrame(s) || strings.Contains(frame, "? ") {
		return ""
	}
	_, module, _ = strings.Cut(module, " [")
	module, _ = cutName(module)
	return module
}
