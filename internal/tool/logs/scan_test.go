package logs

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

const xid79 = "NVRM: Xid (PCI:0000:5d:00): 79, GPU has fallen off the bus."

// counts is the result in the form of a .want file.
func counts(r io.Reader) (string, error) {
	var digest Digest
	err := digest.Scan("log", r)
	return countsOf(digest.Summary()), err
}

func countsOf(s *Summary) string {
	totals := map[string]uint64{}
	for _, f := range s.Faults {
		code := "-"
		if f.Code != nil {
			code = fmt.Sprint(*f.Code)
		}
		totals[fmt.Sprintf("%s\t%s\t%s\t", f.Kind, cmp.Or(f.Address, "-"), code)] += f.Count
	}
	var lines []string
	for key, count := range totals {
		lines = append(lines, fmt.Sprintf("%s%d\n", key, count))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// summarize takes names and contents in turn.
func summarize(t *testing.T, window Window, files ...string) *Summary {
	t.Helper()
	digest := Digest{Window: window}
	for file := range slices.Chunk(files, 2) {
		if err := digest.Scan(file[0], strings.NewReader(file[1])); err != nil {
			t.Errorf("%.200q: %v", file[1], err)
		}
	}
	return digest.Summary()
}

func samples(t testing.TB) map[string][2]string {
	paths, _ := filepath.Glob("../../../fixtures/logs/*.log")
	all := map[string][2]string{}
	for _, path := range paths {
		log, logErr := os.ReadFile(path)
		want, wantErr := os.ReadFile(strings.TrimSuffix(path, "log") + "want")
		if logErr != nil || wantErr != nil {
			t.Fatal(logErr, wantErr)
		}
		all[filepath.Base(path)] = [2]string{string(log), string(want)}
	}
	if len(all) == 0 {
		t.Fatal("no samples")
	}
	return all
}

func gzipped(s string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return out.String()
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(s string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(s)
		return encoded
	}
}

func TestSamplesGiveTheSameHoweverTheyWereSaved(t *testing.T) {
	huge := strings.Repeat("x", 3<<20)
	for form, save := range map[string]func(string) string{
		"as is":           func(s string) string { return s },
		"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"no-break spaces": func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") },
		"colors":          func(s string) string { return strings.ReplaceAll(s, "NVRM: ", "\x1b[33mNVRM: \x1b[0m") },
		"grep's colors":   func(s string) string { return strings.ReplaceAll(s, "NVRM", "\x1b[01;31m\x1b[KNVRM\x1b[m\x1b[K") },
		"BOMs":            func(s string) string { return strings.ReplaceAll(s, "\n", "\n\ufeff") },
		"BOM":             func(s string) string { return "\ufeff" + s },
		"no last newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"UTF-16":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        utf16(unicode.BigEndian, unicode.UseBOM),
		"gzip members":    func(s string) string { return gzipped(s[:len(s)/2]) + gzipped(s[len(s)/2:]) },
		"gzipped UTF-16":  func(s string) string { return gzipped(utf16(unicode.LittleEndian, unicode.UseBOM)(s)) },
		"huge lines":      func(s string) string { return huge + "\n" + s + huge + xid79 + huge },
		"NULs":            func(s string) string { return strings.Repeat("\x00", 5000) + s },
	} {
		for name, sample := range samples(t) {
			saved := save(sample[0])
			for _, r := range []io.Reader{strings.NewReader(saved), iotest.HalfReader(iotest.DataErrReader(strings.NewReader(saved)))} {
				if got, err := counts(r); got != sample[1] || err != nil {
					t.Errorf("%s, %s: %v, and\n%s", name, form, err, got)
				}
			}
		}
	}
}

// The search for keywords must find a line wherever it lies in a block, or across two, and no line that it skips may matter.
func TestNoLineIsLostInALongLog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, sample := range samples(t) {
		var padded strings.Builder
		padded.WriteString(strings.Repeat("Jan  1 00:00:00 h kernel: padding\n", 2*maxFields))
		var everyLine Digest
		s := everyLine.newScanner("log")
		for range 20 {
			for line := range strings.Lines(sample[0]) {
				s.scanLine(strings.TrimSuffix(line, "\n"))
				padded.WriteString(line + strings.Repeat("y", random.IntN(5000)) + "\n")
			}
		}
		s.finish()
		got, want := summarize(t, Window{}, "log", padded.String()), everyLine.Summary()
		if countsOf(got) != countsOf(want) || got.SuspectLines != want.SuspectLines {
			t.Errorf("%s: got %d suspects and\n%s\nwant %d and\n%s", name, got.SuspectLines, countsOf(got), want.SuspectLines, countsOf(want))
		}
	}
}

func TestAFloodThatABugReportRepeatsCountsOnce(t *testing.T) {
	var log strings.Builder
	for _, first := range []int{0, 2500, 0} {
		log.WriteString("____________________\n")
		for i := first; i < 3000; i++ {
			fmt.Fprintf(&log, "[%d.000000] NVRM: Xid (PCI:0000:01:00): 13, Graphics Exception\n", i)
		}
	}
	if got, err := counts(strings.NewReader(log.String())); got != "xid\t0000:01:00.0\t13\t3000\n" || err != nil {
		t.Error(got, err)
	}
}

func TestWhatIsNoLogIsRefusedWithItsCause(t *testing.T) {
	whole := gzipped(strings.Repeat(xid79+"\n", 1000))
	for content, cause := range map[string]string{
		"": "empty", " \r\n": "empty", "a,b\n1,2\n": "not a kernel log", "\x7fELF\x02\x01\x01\x00\x00": "not a kernel log", "\xfd7zXZ\x00\x00\x00": "xzcat",
		"Sep 23 18:37:03 host sshd[4]: Accepted\n": "not a kernel log", "dmesg: read kernel buffer failed: Operation not permitted\n": "not a kernel log",
		`{"MESSAGE":"hello"}`: "not a kernel log", strings.Repeat("\x00", 1<<20): "empty", journalSignature + "\x00MESSAGE=" + xid79: "journalctl", "[1, 2, 3]\n": "not a kernel log", "[2026-01-02 10:00:00] INFO started\n": "not a kernel log",
		whole[:len(whole)-20]: "cut short", "\x1f\x8b and no gzip": "gzip",
	} {
		if _, err := counts(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: %v", content, err)
		}
	}
}

func TestDistinctFaultsAreBoundedButHideNoFailure(t *testing.T) {
	var log strings.Builder
	for code := range MaxFaults + 7 {
		fmt.Fprintf(&log, "NVRM: Xid (PCI:0000:01:00): %d, x\n", 1000+code)
	}
	s := summarize(t, Window{}, "log", log.String()+xid79)
	if len(s.Faults) != MaxFaults+2 || s.Uncounted != 7 || *s.Faults[MaxFaults].Code != 79 {
		t.Error(len(s.Faults), s.Uncounted)
	}
}

func TestHostsAreBoundedAndTheRestAreCounted(t *testing.T) {
	var log strings.Builder
	for host := range MaxHosts + 3 {
		fmt.Fprintf(&log, "gpu%d: NVRM: Xid (PCI:0000:01:00): 48, x\n", host)
	}
	if s := summarize(t, Window{}, "log", log.String()); len(s.Hosts) != MaxHosts || s.Uncounted != 3 {
		t.Error(len(s.Hosts), s.Uncounted)
	}
}

func TestKeywordsAreLongEnoughToBeFound(t *testing.T) {
	for _, keyword := range keywords(true) {
		for shift := range stride {
			if len(keyword) > overlapBytes || !hasKeyword(strings.Repeat(" ", shift)+keyword) {
				t.Errorf("%q after %d bytes", keyword, shift)
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, sample := range samples(f) {
		f.Add(sample[0])
	}
	for _, c := range outputs {
		f.Add(strings.Join(c.files, ""))
	}
	for _, w := range wrappers {
		f.Add(fmt.Sprintf(w.format, xid79))
	}
	f.Fuzz(func(t *testing.T, content string) {
		var digest Digest
		_ = digest.Scan("log", strings.NewReader(content))
		var out strings.Builder
		if err := digest.Summary().WriteText(&out); err != nil || strings.ContainsAny(out.String(), "\x1b\r\x00") {
			t.Errorf("%v, or a control character in %q", err, out.String())
		}
	})
}

// BenchmarkScan is for -cpuprofile, on a log that is nothing but faults.
func BenchmarkScan(b *testing.B) {
	var log strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&log, "Jan  1 00:%02d:%02d gpu17 kernel: [%d.000000] NVRM: Xid (PCI:0000:18:00): 13, pid=4242, name=python3, Graphics Exception\n", i/600, i/10%60, i)
	}
	b.SetBytes(int64(log.Len()))
	for b.Loop() {
		if _, err := counts(strings.NewReader(log.String())); err != nil {
			b.Fatal(err)
		}
	}
}
