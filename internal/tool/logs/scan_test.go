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

	"gpu_node_exporter/internal/model/kernlog"
)

const xid79 = "NVRM: Xid (PCI:0000:5d:00): 79, GPU has fallen off the bus."

// counts is the result in the form of a .want file.
func counts(r io.Reader) (string, error) {
	var digest Digest
	err := digest.Scan(r)
	var lines []string
	for _, f := range digest.Summary().Faults {
		code := "-"
		if f.Code != nil {
			code = fmt.Sprint(*f.Code)
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%d\n", f.Kind, cmp.Or(f.Address, "-"), code, f.Count))
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), err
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
		"colours":         func(s string) string { return strings.ReplaceAll(s, "NVRM: ", "\x1b[33mNVRM: \x1b[0m") },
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

func TestEveryPrefixIsStrippedAndOnlyTheKernelCounts(t *testing.T) {
	for prefix, counted := range map[string]bool{
		"": true, "[   34.193735] ": true, "[  +0.000844] ": true, "[   36.764462][  T291] ": true, "<4>[ 1.5] ": true, "[Jul28 09:15] ": true,
		"[Sun Jul 28 09:15:27 2024] ": true, "[日 7月 28 09:15:27 2024] ": true, "kernel: ": true, "kernel: [ 2.000000] ": true,
		"Sep 23 18:37:03 host kernel: ": true, "9月 23 18:37:03 nvidia-7 kernel: [ 1.000000] ": true, "[ 12.000000] host kernel: ": true,
		"2025-01-25T10:34:54.859532+00:00 host kernel: ": true, "Sat 2025-01-25 10:34:54 UTC host kernel: ": true,
		"kern  :err   : 2025-01-25T10:34:54,859532+00:00 ": true, "192.0.2.10: kern: warning: [2026-04-22T21:30:51.5Z]: ": true,
		"node7: [ 1.000000] ": true, "dmesg.txt:[ 1.000000] ": true, "kern.log:Sep 23 18:37:03 host kernel: ": true, "\x1b[32m[ 1.000000] \x1b[0m": true,
		"Sep 23 18:37:03 host kern.warn kernel: ": true, "1737801294.859532 host kernel: ": true, "4,1,2,-;": true,

		"12,1,2,-;": false, "<12>[ 1.5] ": false, "user  :warn  : [ 1.5] ": false, "192.0.2.10: user: warning: [2026-04-22T21:30:51.5Z]: ": false,
		"Sep 23 18:37:03 host sshd[4]: ": false, "Sep 23 18:37:03 host root: kernel: ": false, "Sep 23 18:37:03 host ": false,
		"[ 12.000000] host agent[7]: ": false, "[ 1.000000] audit: name=": false, "[ 1.000000] some words ": false,
	} {
		got, _ := counts(strings.NewReader("[ 0.000000] Linux version 6\n" + prefix + xid79 + "\n"))
		if (got != "") != counted {
			t.Errorf("%q gave %q", prefix, got)
		}
	}
}

// The search for keywords must find a line wherever it lies in a block, or across two.
func TestNoLineIsLostInALongLog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var log, dense strings.Builder
	for name, sample := range samples(t) {
		if name == "bug-report.log" {
			continue
		}
		for range 40 {
			for line := range strings.Lines(sample[0]) {
				dense.WriteString(line)
				log.WriteString(line)
				if !strings.Contains(line, "NVRM") { // a message's later lines take the time of the line before
					log.WriteString(strings.Repeat("y", random.IntN(3000)) + "\n")
				}
			}
		}
	}
	got, _ := counts(strings.NewReader(log.String()))
	var everyLine Digest
	s := scanner{digest: &everyLine}
	for line := range strings.Lines(dense.String()) {
		s.scanLine([]byte(strings.TrimSuffix(line, "\n")))
	}
	for _, tally := range everyLine.order {
		if !strings.Contains(got, fmt.Sprintf("%s\t%s\t", tally.Kind, cmp.Or(tally.Address, "-"))) {
			t.Errorf("lost %v", tally.Key)
		}
	}
	if want, _ := counts(strings.NewReader(dense.String())); got != want || got == "" {
		t.Errorf("got\n%s\nwant\n%s", got, want)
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
		"": "empty", " \r\n": "empty", "a,b\n1,2\n": "no kernel log", "\x7fELF\x02\x01\x01\x00\x00": "no kernel log", "\xfd7zXZ\x00\x00\x00": "xzcat",
		"Sep 23 18:37:03 host sshd[4]: Accepted\n": "no kernel log", "dmesg: read kernel buffer failed: Operation not permitted\n": "no kernel log",
		`{"MESSAGE":"` + xid79 + `"}`: "no kernel log", "[1, 2, 3]\n": "no kernel log", "[2026-01-02 10:00:00] INFO started\n": "no kernel log",
		whole[:len(whole)-20]: "cut short", "\x1f\x8b and no gzip": "gzip",
	} {
		if _, err := counts(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: %v", content, err)
		}
	}
}

func TestDistinctFaultsAreBoundedAndTheRestAreCounted(t *testing.T) {
	var log strings.Builder
	for code := range MaxFaults + 7 {
		fmt.Fprintf(&log, "NVRM: Xid (PCI:0000:01:00): %d, x\n", 1000+code)
	}
	var digest Digest
	if err := digest.Scan(strings.NewReader(log.String())); err != nil || len(digest.order) != MaxFaults || digest.dropped != 7 {
		t.Error(err, len(digest.order), digest.dropped)
	}
}

func TestKeywordsAreLongEnoughToBeFound(t *testing.T) {
	for _, keyword := range kernlog.Keywords {
		for shift := range stride {
			if keywords().next([]byte(strings.Repeat(" ", shift)+keyword), 0) < 0 {
				t.Errorf("%q after %d bytes", keyword, shift)
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, sample := range samples(f) {
		f.Add(sample[0])
	}
	f.Fuzz(func(t *testing.T, content string) {
		var digest Digest
		_ = digest.Scan(strings.NewReader(content))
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
