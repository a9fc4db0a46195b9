package runfile

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/recording"
)

func sampleFile(t testing.TB, name string) string {
	t.Helper()
	return string(harness.Must(os.ReadFile("../../../fixtures/recordings/" + name))(t))
}

func read(content string, interval time.Duration) (rows []recording.Row, info Info, err error) {
	info, err = Read(strings.NewReader(content), interval, func(row *recording.Row) { rows = append(rows, *row) })
	return rows, info, err
}

func mustRead(t *testing.T, content string) ([]recording.Row, Info) {
	t.Helper()
	rows, info, err := read(content, 0)
	harness.Check(t, err)
	return rows, info
}

// resave writes CSV again with another separator, and each cell edited.
func resave(t testing.TB, content string, separator rune, edit func(cell string) string) string {
	t.Helper()
	reader := csv.NewReader(strings.NewReader(content))
	reader.TrimLeadingSpace = true
	var out strings.Builder
	writer := csv.NewWriter(&out)
	writer.Comma, writer.UseCRLF = separator, true
	for _, row := range harness.Must(reader.ReadAll())(t) {
		for i := range row {
			row[i] = edit(row[i])
		}
		harness.Check(t, writer.Write(row))
	}
	writer.Flush()
	return out.String()
}

func replacing(pattern, with string) func(string) string {
	compiled := regexp.MustCompile(pattern)
	return func(cell string) string { return compiled.ReplaceAllString(cell, with) }
}

var decimalComma = replacing(`^(\d+)\.(\d+( W)?)$`, "$1,$2")

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return out.String()
}

func TestFilesSavedAgainGiveTheSameRows(t *testing.T) {
	const date = `^(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d)(:\d\d:\d\d)\.(\d+)Z?$`
	for _, name := range []string{"v1-faulty.csv", "nvidia-smi.csv", "nvidia-smi-nounits.csv"} {
		original := sampleFile(t, name)
		header, _, _ := strings.Cut(original, "\n")
		wantRows, wantInfo := mustRead(t, original)
		for variant, content := range map[string]string{
			"semicolons and a byte-order mark": "\ufeff" + resave(t, original, ';', decimalComma),
			"quoted decimal commas":            resave(t, original, ',', decimalComma),
			"UTF-16 with tabs":                 harness.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(resave(t, original, '\t', strings.Clone)))(t),
			"thousands separators":             resave(t, original, ',', replacing(`^(\d{1,2})(\d{3})( M\w+)?$`, "$1,$2$3")),
			"exponents":                        resave(t, original, ';', replacing(`^1980000000$`, "1.98E+09")),
			"day first":                        resave(t, original, ';', replacing(date, "$3.$2.$1 $4$5,$6")),
			"month first":                      resave(t, original, ',', replacing(date, "$2/$3/$1 $4$5.$6")),
			"ISO with a space":                 resave(t, original, ',', replacing(date, "$1-$2-$3 $4$5.$6")),
			"a title and empty rows":           "sep=,\nRun 7\n,,,\n" + original + ",,,\n\n",
			"the header again":                 original + header + "\n",
			"upper-case header":                strings.Replace(original, header, strings.ToUpper(header), 1),
			"old line ends":                    strings.ReplaceAll(original, "\n", "\r"),
			"no last line end":                 strings.TrimSuffix(original, "\n"),
			"no-break spaces":                  strings.ReplaceAll(original, " ", "\u00a0"),
			"gzip":                             gzipped(original),
		} {
			rows, info, err := read(content, 0)
			if err != nil || !reflect.DeepEqual(rows, wantRows) || !reflect.DeepEqual(info, wantInfo) {
				t.Errorf("%s, %s: got %d rows, %+v, %v", name, variant, len(rows), info, err)
			}
		}
	}
}

const shortHeader = "format_version;elapsed_seconds;kind;device;power_watts\n"

func TestRefusalsNameTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"":                       "empty",
		"0, 61, 250.5\n":         "noheader",
		"PK\x03\x04rest":         "workbook",
		shortHeader:              "no rows",
		"format_version,kind\n1": "no column elapsed_seconds",

		shortHeader + "1;0;gpu;a;1,234\n":                      `line 2: "1,234" in column power_watts may have a decimal mark or a thousands separator`,
		shortHeader + "1;0;gpu;a;1.234\n":                      "may have a decimal mark",
		shortHeader + "1;0,5;gpu;a;61.5\n1;1;gpu;a;1.234\n":    "line 3",
		shortHeader + "1;0;gpu;a;Mai 61\n":                     `"Mai 61" in column power_watts is not a number`,
		shortHeader + "1;0;gpu;a;1e999\n":                      "is not a number",
		shortHeader + "1;0;gpu;a;-5\n":                         "negative",
		shortHeader + "2;0;gpu;a;5\n":                          "version 2",
		shortHeader + "1;0;gpu;a\n":                            "4 cells and the header 5",
		shortHeader + "1;5;gpu;a;1\n1;0;gpu;a;1\n":             "line 3: the time of a goes back",
		"power_watts;" + shortHeader:                           "two columns",
		"sm_active_ratio;" + shortHeader + "883;1;0;gpu;a;5\n": "is not a ratio",

		"index, power.draw [W]\n0, 250,5\n":                                       "3 cells and the header 2",
		"index, power.draw [mW]\n0, 250\n":                                        "is not in W",
		"index, memory.used [MiB]\n0, 3 GiB\n":                                    "column's unit",
		"timestamp, power.draw [W]\n3/17/2026 14:05, 25\n":                        "with seconds; with --interval",
		"timestamp, power.draw [W]\n05:10.1, 25\n":                                "with seconds; with --interval",
		"timestamp, power.draw\n2026/03/17 14:05:10, 1\n2026/03/17 13:05:11, 1\n": "earlier than the time above",
		"#Entity POWER TMPTR\nGPU 0 250.0\n":                                      "1 values and the header 2",
		"# gpu pid type sm mem\n0 41 C 5 5\n":                                     "pmon",
		"# gpu pwr\n10:00:05 0 1\n10:00:04 0 1\n":                                 "earlier than the time above",
		"# gpu pwr\n10:00:05 0 1\n0 1\n":                                          `line 3: the time ""`,
		"timestamp, index, power.draw\n, 0, 1\n":                                  `line 2: the time ""`,
		shortHeader + "1;0;gpu.;a;5\n":                                            `"gpu." in column kind is not a kind`,
		shortHeader + "1;0;ｇｐｕ;a;5\n":                                             "is not a kind",
		shortHeader + "1;0;gpu;pci-0000:18:00.0.;5\n":                             "is not a PCI address",
		"#Entity ECCUR\nGPU 0 1\n":                                                "ECCUR",
		"#Entity POWER\nError: unable to connect\nto host 1\n":                    "no rows",
	} {
		if _, _, err := read(content, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func describe(rows []recording.Row) string {
	var all []string
	for _, row := range rows {
		words := []string{fmt.Sprintf("%s%s@%.4g", row.GPU, row.Fault, row.Elapsed)}
		for m := range recording.Measure(recording.Measures) {
			if value, ok := row.Get(m); ok {
				words = append(words, fmt.Sprintf("%.6g", value))
			}
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}

func TestOddFiles(t *testing.T) {
	for _, c := range []struct {
		name, content string
		interval      time.Duration
		rows, note    string
	}{
		{"a later release's column and kind", "fan_ratio;" + shortHeader + "0,3;1;0;gpu;a;1.234\n;1;0,5;cpu;b;\n;1;0,5;gpu;a;\n", 0, "@0 1234; @0.5", "line 3"},
		{"as LibreOffice saves it in German", "index;power.draw [W];utilization.gpu [%]\n0; 109.90 W;97,00 %\n", 0, "0@0 109.9 0.97", ""},
		{"as pandas saves it", ",format_version,elapsed_seconds,kind,device,gpu,power_watts\n0,1,0.0,gpu,a,3.0,5.0\n", 0, "3@0 5", ""},
		{"a date that may be either", "time_utc;" + shortHeader + "03/04/2026 10:00:00;1;0;gpu;a;5\n", 0, "@0 5", "day or the month first"},
		{"such a date at midnight", "timestamp,index,power.draw\n03/04/2026 11:59:59 PM,0,5\n04/04/2026 12:00:01 AM,0,6\n", 0, "0@0 5; 0@2 6", "day or the month first"},
		{"days since 1900", "timestamp,index,power.draw\n46098.500000000,0,5\n46098.500011574,0,6\n", 0, "0@0 5; 0@1 6", ""},
		{"times without seconds", "timestamp,index,power.draw\n3/17/2026 14:05,0,5\n3/17/2026 14:05,0,6\n", time.Second / 2, "0@0 5; 0@0.5 6", "come from --interval"},
		{"no index", "timestamp, power.draw [W]\n2026/03/17 14:05:10.000, 1 W\n2026/03/17 14:05:10.004, 2 W\n2026/03/17 14:05:11.000, 3 W\n2026/03/17 14:05:11.003, 4 W\n",
			0, "0@0 1; 1@0.004 2; 0@1 3; 1@1.003 4", "2 GPUs in turn"},
		{"a lost GPU", "index, power.draw [W]\n0, 1 W\n0, [GPU is lost]\nUnable to determine the device handle\n0, [GPU is lost]\n",
			time.Second, "0@0 1; 0@1; 0gpu_unresponsive@1; 0@2", "Unable to determine"},
		{"a count wins over a flag", "index, clocks_event_reasons_counters.sw_power_cap [us], clocks_throttle_reasons.sw_power_cap\n0, 100 us, Not Active\n0, 250100 us, Active\n",
			time.Second, "0@0 0; 0@1 0.25", ""},
		{"torn in a number", "index, power.draw [W]\n0, 250.25\n0, 25", time.Second, "0@0 250.25", "Line 3, the last"},
		{"DCGM 1", "# GPU  POWER\n  Id     W\n    0  25.5\n    0  N/A\n", time.Second / 10, "0@0 25.5; 0@0.1", ""},
		{"a name with spaces, and MIG", "#Entity DVNAM POWER\nID W\nGPU 0 NVIDIA H100 80GB 25.5\nGPU-I 3 N/A N/A\n", time.Second, "0@0 25.5; @0", ""},
		{"microseconds", "#Entity PVIOL\nID us\nGPU 0 0\nGPU 0 500000\n", time.Second, "0@0; 0@1 0.5", ""},
		{"an Xid from before", "#Entity XIDER\nGPU 0 13\nGPU 0 13\nGPU 0 79\n", time.Second, "0@0; 0@1; 0@2; 0xid@2 79", ""},
		{"the tail of a log", "GPU 0 1.0\n#Entity POWER\nGPU 0 2.0\n", time.Second, "0@0 2", "line 1"},
		{"a switch", "#Entity TMPTR\nGPU 0 40\nSwitch 0 50\n", time.Second, "0@0 40", "Switch 0"},
		{"the graphics clock beside the SM's", "index, clocks.gr, clocks.sm\n0, 1, 2\n0, 3, [N/A]\n", time.Second, "0@0 2e+06; 0@1", ""},
		{"the graphics clock alone", "index, clocks.gr\n0, 1\n", time.Second, "0@0 1e+06", ""},
		{"the better power and limit", "index, power.draw.instant, power.draw, power.limit, enforced.power.limit\n0, 1, 2, 3, 4\n0, 1, [N/A], 3, [N/A]\n", time.Second, "0@0 2 4; 0@1 1 3", ""},
		{"an index with a point, and totals", "index, power.draw\n1, 1\n1.0, 2\n1., 3\nTotal, 6\n", time.Second, "1@0 1; 1@1 2; 1@2 3", "Total"},
		{"NULs around rows", "index, power.draw\n\x00\x000, 1\n0\x00, 2\x00\n" + strings.Repeat("\x00", 3*maxLineBytes) + "0, 3\n", time.Second, "0@0 1; 0@1 2; 0@2 3", "Line 2 is the first with NUL"},
		{"NULs that tear rows", "index, power.draw\n0, 25\x00\x000, 7\n\x00.25, 3, 4\n0, 8\n", time.Second, "0@0 7; 0@1 8", "Skipped 1 line"},
		{"nvidia-smi dmon as CSV", "#gpu, pwr, gtemp\n#Idx, W, C\n0, 70, -\n0, 80, 35\n", time.Second, "0@0 70; 0@1 80 35", ""},
		{"its time at midnight", "#Time gpu pwr\n#HH:MM:SS Idx W\n23:59:59 0 70\n00:00:02 0 80\n", 0, "0@0 70; 0@3 80", ""},
		{"its date alone", "#Date gpu pwr\n#YYYYMMDD Idx W\n20260317 0 70\n20260317 0 80\n", time.Second, "0@0 70; 0@1 80", ""},
		{"its time behind a wrapper's", "9.5 #Time gpu pwr\n9.5 10:00:00 0 70\n9.5 10:00:05 0 80\n", 0, "0@0 70; 0@5 80", ""},
		{"its violations in percent", "# gpu tviol\n# Idx %\n0 0\n0 25\n", 2 * time.Second, "0@0 0; 0@2 0.5", ""},
		{"its profiling", "# gpu gract smutil pcirx\n# Idx GPM:% GPM:% GPM:MiB/s\n0 90 50 2\n", time.Second, "0@0 0.5 2.09715e+06 0.9", ""},
		{"the end of February", "Feb 28 23:59:59 #Entity POWER\nFeb 28 23:59:59 GPU 0 1\nMar 01 00:00:01 GPU 0 2\n", 0, "0@0 1; 0@2 2", ""},
		{"no interval", "#Entity POWER\nGPU 0 1.0\nGPU 0 2.0\n", 0, "0@0 1; 0@1 2", "give --interval"},
	} {
		rows, info, err := read(c.content, c.interval)
		notes := strings.Join(info.Notes, " ")
		if err != nil || describe(rows) != c.rows || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: got %q, the notes %q and %v; want %q and %q", c.name, describe(rows), notes, err, c.rows, c.note)
		}
	}
}

func TestATimeBeforeEachLine(t *testing.T) {
	start := time.Date(2026, time.March, 7, 23, 59, 59, 0, time.UTC)
	layout := func(layout string) func(time.Time) string {
		return func(at time.Time) string { return at.Format(layout) }
	}
	const utc, local = "2026-03-07T23:59:59Z", "2026-03-07T23:59:59"
	for _, c := range []struct {
		prefix func(time.Time) string
		start  string
	}{
		{func(at time.Time) string { return fmt.Sprint(at.Unix(), " ") }, utc},
		{func(at time.Time) string { return fmt.Sprint(at.Unix(), ".000000,") }, utc},
		{func(at time.Time) string { return fmt.Sprint(at.UnixMilli(), "\t") }, utc},
		{func(at time.Time) string { return fmt.Sprint(at.UnixNano(), ": ") }, utc},
		{func(at time.Time) string { return fmt.Sprintf("[%9.3f] ", at.Sub(start).Seconds()) }, ""},
		{layout("2006-01-02T15:04:05.000000000Z "), utc},
		{layout("2006-01-02T15:04:05-07:00 "), utc},
		{layout("[2006-01-02 15:04:05] "), local},
		{layout("2006-01-02 15:04:05,000 - "), local},
		{layout("2006/01/02 15:04:05 | "), local},
		{layout(time.UnixDate + " "), utc},
		{layout("Mon Jan _2 03:04:05 PM CET 2006: "), local},
		{layout(time.ANSIC + " "), local},
		{layout("Jan 02 15:04:05 "), ""},
		{layout("15:04:05 "), ""},
	} {
		for header, row := range map[string]string{"#Entity POWER\nID W\n": "GPU 1 ", "# gpu pwr\n# Idx W\n": "    1 ", "index, power.draw [W]\n": "1, "} {
			rows := c.prefix(start) + row + "70\n" + c.prefix(start.Add(3*time.Second)) + row + "80\n"
			timedHeader := ""
			for line := range strings.Lines(header) {
				timedHeader += c.prefix(start) + line
			}
			for _, content := range []string{header + rows, timedHeader + rows} {
				got, info, err := read(content, 0)
				if err != nil || describe(got) != "1@0 70; 1@3 80" || info.Start != c.start || info.Notes != nil {
					t.Errorf("%q: got %q, %+v, %v", content, describe(got), info, err)
				}
			}
		}
	}
}

// endless repeats its text, so that only a limit ends the reading.
type endless struct {
	text func() string
	left string
}

func (e *endless) Read(buffer []byte) (int, error) {
	if e.left == "" {
		e.left = e.text()
	}
	n := copy(buffer, e.left)
	e.left = e.left[n:]
	return n, nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	const header = "format_version,elapsed_seconds,kind,device,gpu\n"
	repeat := func(s string) func() string { return func() string { return s } }
	index := 0
	for _, c := range []struct {
		want string
		text func() string
	}{
		{"a line is longer", repeat("xxxxxxxx")},
		{"hold no values", repeat(strings.Repeat("\n", 1000))},
		{"hold no values", repeat(strings.Repeat("x", maxLineBytes/2) + "\n")},
		{"of NUL bytes", repeat(strings.Repeat("\x00", 1<<20))},
		{"more than 1024 devices", func() string { index++; return fmt.Sprintf("1,0,gpu,a,%d\n", index) }},
	} {
		_, err := Read(io.MultiReader(strings.NewReader(header), &endless{text: c.text}), 0, func(*recording.Row) {})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestOnlyAnAddressIsGivenAsOne(t *testing.T) {
	for cell, want := range map[string]string{"00000000:2A:00.0": "pci-0000:2a:00.0", "00010001:2A:00.0": "pci-10001:2a:00.0", "00:18:00.00": "00:18:00.00"} {
		if rows, _ := mustRead(t, "pci.bus_id, power.draw\n"+cell+", 1\n"); rows[0].Device != want {
			t.Errorf("%s gave %s", cell, rows[0].Device)
		}
	}
}

func TestAFileCutAnywhereGivesOnlyWholeRowsAndSaysSo(t *testing.T) {
	for _, name := range []string{"v1-faulty.csv", "v1-healthy.csv.gz", "nvidia-smi.csv"} {
		content := sampleFile(t, name)
		whole, _ := mustRead(t, content)
		for end := len(content) / 2; end < len(content); end += 1 + len(content)/300 {
			rows, info := mustRead(t, content[:end])
			if !slices.Equal(rows, whole[:len(rows)]) || len(rows) < len(whole)/4 {
				t.Fatalf("%s cut at %d: the %d rows are not the file's first", name, end, len(rows))
			}
			rest := content[end:]
			betweenRows := content[end-1] == '\n' || strings.HasPrefix(strings.TrimPrefix(rest, " MHz"), "\n") || strings.HasPrefix(rest, "MHz") || strings.HasPrefix(rest, "\x1f\x8b")
			if !betweenRows && len(info.Notes) == 0 {
				t.Fatalf("%s cut at %d: no note", name, end)
			}
		}
	}
}

func fuzz(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		rows, _, _ := read(content, 0)
		for _, row := range rows {
			if !(row.Elapsed >= 0 && row.Elapsed < 1e30) || strings.ContainsAny(row.Device+row.GPU+row.Model+row.UUID+row.Status+row.Fault, "\x1b\n\x00") {
				t.Fatalf("got %+v", row)
			}
			for m := range recording.Measure(recording.Measures) {
				if value, _ := row.Get(m); !(value > -1e30 && value < 1e30) {
					t.Fatalf("%s is %g", m, value)
				}
			}
		}
	})
}

func FuzzRecording(f *testing.F) {
	head := strings.Join(strings.SplitAfter(sampleFile(f, "v1-faulty.csv"), "\n")[:3], "")
	fuzz(f, head, resave(f, head, ';', decimalComma), gzipped(head), shortHeader+"1;0,5;gpu;\"a\nb\";1.234\n")
}

func FuzzNvidiaSMI(f *testing.F) {
	fuzz(f, sampleFile(f, "nvidia-smi.csv"), sampleFile(f, "nvidia-smi-nounits.csv"), "timestamp;power.draw\n17-Mar-26 2:05:10 PM +01:00;1 234,5\n46098,50000;1\n",
		"Tue Mar 17 14:05:10 UTC 2026 index, clocks.gr\n1773756311 0, 1\x00\n")
}

func FuzzDmon(f *testing.F) {
	fuzz(f, sampleFile(f, "dmon.txt"), sampleFile(f, "dmon-commented.txt"), "#Entity DVNAM DVCCTR PCBID\nGPU 0 a b 4 00000000:18:00.0\n",
		"1773756310.5 #Entity GRACT\n1773756310.5 GPU-I 1 0.5\n\x00[Mar 17 14:05:11] GPU-CI 2 N/A\n")
}

func FuzzSMIDmon(f *testing.F) {
	fuzz(f, sampleFile(f, "nvidia-smi-dmon.txt"), "#Time, gpu, GI, gract, tviol\n#HH:MM:SS, Idx, Id, GPM:%, %\n14:05:10, 0, 1, 5, -\n")
}
