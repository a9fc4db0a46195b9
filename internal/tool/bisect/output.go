package bisect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

const (
	maxDocumentBytes = 4 << 20
	maxReasonBytes   = 300
)

// These are not anchored, since a launcher may put a rank or a host before each line.
var (
	testStarted = regexp.MustCompile(`# +(?:nThread|Rank|Using devices|nccl-tests version)|Starting all_reduce on`)
	diagRow     = regexp.MustCompile(`\b(pass|warn|fail|skip)  +all_reduce  +(\S.*?)  +(?:-|([\d.]+) GB/s)  +(.*)`)

	tableHeader = regexp.MustCompile(`# +(size +count +type .*busbw.*)`)
	tableRow    = regexp.MustCompile(`(?:^|\s)(\d+ +\d+ +[a-z]\w* +[a-z]+\b.*)`)
	tableEnd    = regexp.MustCompile(`# +Out of bounds values +: +(\d+)`)
	testFailure = regexp.MustCompile(`Test (?:NCCL failure|CUDA failure|timeout).*`)
)

// transcript is what has been learned from a launcher's output: that of diag, as text or JSON, or of all_reduce_perf.
type transcript struct {
	lastLine string
	// started is set once the test itself has printed something, and ended once it has printed its whole result.
	started, ended bool
	// failure and skipReason are the first that were seen.
	failure, skipReason string
	speeds              map[string]float64

	// document holds the lines of a JSON result that has begun.
	document strings.Builder
	columns  []string
	largest  uint64
}

func (t *transcript) add(line string) {
	if line = strings.TrimRight(line, " \r\n"); line == "" {
		return
	}
	t.lastLine, t.started = line, t.started || testStarted.MatchString(line)
	if m := diagRow.FindStringSubmatch(line); m != nil {
		speed, _ := strconv.ParseFloat(m[3], 64)
		test := model.DiagTest{Status: model.TestStatus(m[1]), Reason: m[4], Value: new(speed * 1e9)}
		if slices.Contains([]string{model.PathNVLink, model.PathPCIe, model.PathNodes, model.PathNICs}, m[2]) {
			test.Path = m[2]
		}
		t.addDiagTest(test)
	} else if m := tableHeader.FindStringSubmatch(line); m != nil {
		t.columns, t.started = strings.Fields(m[1]), true
	} else if m := tableEnd.FindStringSubmatch(line); m != nil {
		if t.ended = true; m[1] != "0" {
			t.fail("wrong sums: nccl-tests counts " + m[1] + " out of bounds")
		}
	} else if m := testFailure.FindString(line); m != "" {
		t.fail(m)
	} else if m := tableRow.FindStringSubmatch(line); m != nil && t.columns != nil {
		t.addTableRow(strings.Fields(m[1]))
	}
}

// addJSON is only for standard output, in which nothing else can come between a document's lines.
func (t *transcript) addJSON(line string) {
	if strings.HasPrefix(line, "{") {
		t.document.Reset()
	} else if t.document.Len() == 0 || t.document.Len() > maxDocumentBytes {
		return
	}
	t.document.WriteString(line)
	var run model.DiagRun
	if line[0] == ' ' || json.Unmarshal([]byte(t.document.String()), &run) != nil {
		return
	}
	t.document.Reset()
	for _, test := range run.Tests {
		if test.Test == model.TestAllReduce {
			t.addDiagTest(test)
		}
	}
}

func (t *transcript) fail(reason string) { t.failure = cmp.Or(t.failure, reason) }

func (t *transcript) addDiagTest(test model.DiagTest) {
	t.started, t.ended = true, true
	switch speed := model.OrZero(test.Value); {
	case test.Status == model.TestFailed:
		t.fail(test.Reason)
	case test.Status == model.TestSkipped:
		t.skipReason = cmp.Or(t.skipReason, test.Reason)
	case speed > 0 && test.Path != "":
		t.addSpeed(text.Printable(test.Path), speed)
	}
}

func (t *transcript) addSpeed(name string, speed float64) {
	if t.speeds == nil {
		t.speeds = map[string]float64{}
	}
	t.speeds[name] = min(speed, cmp.Or(t.speeds[name], speed))
}

// addTableRow keeps only the largest size, since the small ones measure latency. The old layout's error is a rounding error, and no count.
func (t *transcript) addTableRow(cells []string) {
	size, _ := strconv.ParseUint(cells[0], 10, 64)
	if size > t.largest {
		t.largest, t.speeds = size, nil
	}
	for i, column := range t.columns[:min(len(t.columns), len(cells))] {
		switch value, err := strconv.ParseFloat(cells[i], 64); {
		case err != nil || !(value > 0 && value < 1e12):
		case column == "#wrong":
			t.fail(fmt.Sprintf("wrong sums: %s of %s, at %d bytes", cells[i], cells[1], size))
		case column == "busbw" && size == t.largest:
			t.addSpeed(fmt.Sprint(size, " bytes"), value*1e9)
		}
	}
}

// conclude takes how the launcher ended. A launcher that has only spoken for itself may still have been waiting for its nodes.
func (t *transcript) conclude(exit error, timedOut bool) Run {
	clean := func(s string) string { return text.Printable(text.Shorten(strings.TrimSpace(s), maxReasonBytes)) }
	switch {
	case t.failure != "":
		return Run{Outcome: Failed, Reason: clean(t.failure)}
	case t.ended && len(t.speeds) > 0:
		return Run{Outcome: Passed, Speeds: t.speeds}
	case t.ended:
		return Run{Outcome: Unknown, Reason: "the test gave no speed: " + clean(cmp.Or(t.skipReason, "its row for the largest size has none"))}
	case timedOut && t.started:
		return Run{Outcome: Failed, Reason: "it hung, and was ended after --timeout"}
	case timedOut && t.lastLine == "":
		return Run{Outcome: Failed, Reason: "it hung without printing anything, and was ended after --timeout"}
	case timedOut:
		return Run{Outcome: Unknown, Reason: "the test did not start within --timeout: " + clean(t.lastLine)}
	case exit != nil:
		return Run{Outcome: Unknown, Reason: strings.TrimSuffix(fmt.Sprintf("the launcher failed (%s): %s", clean(exit.Error()), clean(t.lastLine)), ": ")}
	default:
		return Run{Outcome: Unknown, Reason: "the command printed no whole result of diag --tests=all_reduce or of all_reduce_perf"}
	}
}
