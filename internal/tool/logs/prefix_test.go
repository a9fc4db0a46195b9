package logs

import (
	"fmt"
	"strings"
	"testing"
)

// wrappers has the message at %s.
var wrappers = []struct{ format, host, first string }{
	{"%s", "", ""},
	{"[   34.193735] %s", "", "34.193735 s after boot"},
	{"[  +0.000844] %s", "", ""},
	{"[   36.764462][  T291] %s", "", "36.764462 s after boot"},
	{"<4>[ 1.5] %s", "", "1.500000 s after boot"},
	{"[Jul28 09:15] %s", "", ""},
	{"[Sun Jul 28 09:15:27 2024] %s", "", "Jul 28 09:15:27 2024"},
	{"[日 7月 28 09:15:27 2024] %s", "", "7月 28 09:15:27 2024"},
	{"kern  :err   : 2025-01-25T10:34:54,859532+00:00 %s", "", "2025-01-25T10:34:54,859532+00:00"},
	{"4,1,2000000,-;%s", "", "2.000000 s after boot"},
	{"\x1b[32m[ 1.000000] \x1b[0m%s", "", "1.000000 s after boot"},

	{"kernel: %s", "", ""},
	{"Sep 23 18:37:03 kernel: %s", "", "Sep 23 18:37:03"},
	{"Sep 23 18:37:03 host kernel: %s", "host", "Sep 23 18:37:03"},
	{"Sep 23 18:37:03 host kern.warn kernel: %s", "host", "Sep 23 18:37:03"},
	{"Wed Mar  2 08:03:30 2022 kern.warn kernel: %s", "", "Mar  2 08:03:30 2022"},
	{"9月 23 18:37:03 nvidia-7 kernel: [ 1.000000] %s", "nvidia-7", "9月 23 18:37:03"},
	{"<4>1 2025-01-25T10:34:54Z host kernel - - - %s", "host", "2025-01-25T10:34:54Z"},
	{"2025-01-25T10:34:54.859532+00:00 host kernel: %s", "host", "2025-01-25T10:34:54.859532+00:00"},
	{"Sat 2025-01-25 10:34:54 CET host kernel: %s", "host", "2025-01-25 10:34:54 CET"},
	{"[ 12.000000] host kernel: %s", "host", "12.000000 s after boot"},
	{"[ 12.000000 <    0.000100 >] host kernel: %s", "host", "12.000000 s after boot"},
	{"1737801294.5 host kernel: %s", "host", "2025-01-25T10:34:54.5Z"},
	{"192.0.2.10: kern: warning: [2026-04-22T21:30:51.5Z]: %s", "192.0.2.10", "2026-04-22T21:30:51.5Z"},

	{"node7: [ 1.000000] %s", "node7", "1.000000 s after boot"},
	{"node7: Sep 23 18:37:03 localhost kernel: %s", "node7", "Sep 23 18:37:03"},
	{"node7: 4,1,2000000,-;%s", "node7", "2.000000 s after boot"},
	{"----------------\nnode6\n----------------\nall well\n----------------\nnode7\n----------------\n%s", "node7", ""},
	{"---------------\nnode[1-4] (4)\n---------------\n%s", "node[1-4]", ""},
	{"dmesg.txt:[ 1.000000] %s", "", "1.000000 s after boot"},
	{"logs/node7/dmesg:12:[ 1.000000] %s", "node7", "1.000000 s after boot"},
	{"kern.log:Sep 23 18:37:03 host kernel: %s", "host", "Sep 23 18:37:03"},

	{"[pod/debug-a1/shell] [ 1.000000] %s", "debug-a1", "1.000000 s after boot"},
	{"2026-03-04T02:11:00.5Z stderr F %s", "", "2026-03-04T02:11:00.5Z"},
	{"2026-03-04T02:11:00.5Z stdout F Mar  3 20:00:00 host kernel: %s", "host", "Mar  3 20:00:00"},
	{"2026-03-04 02:11:00.500\t%s", "", "2026-03-04 02:11:00.500"},
	{`2026-03-04T02:11:00Z {job="kmsg", node="gpu3"} %s`, "gpu3", "2026-03-04T02:11:00Z"},
	{`ts=2026-03-04T02:11:00Z host=gpu3 msg="[ 1.5] %s"`, "gpu3", "2026-03-04T02:11:00Z"},
	{`2026/03/04 02:11:00,gpu3,"%s"`, "gpu3", "2026/03/04 02:11:00"},
	{"Mar 4, 2026 @ 02:11:00.500 | gpu3 | %s |", "gpu3", "Mar 4, 2026 @ 02:11:00.500"},
	{"> > [ 1.000000] %s", "", "1.000000 s after boot"},
	{"- `%s`", "", ""},
	{"1. **%s**", "", ""},
	{"Message: %s", "", ""},

	{`{"log":"[ 1.5] %s\n","stream":"stdout","time":"2026-03-04T02:11:00Z"}`, "", "2026-03-04T02:11:00Z"},
	{`data: {"MESSAGE":"%s","_HOSTNAME":"gpu3","_TRANSPORT":"kernel","__REALTIME_TIMESTAMP":"1772590260000000"}`, "gpu3", "2026-03-04T02:11:00Z"},
	{`{"streams":[{"stream":{"host":"gpu3"},"values":[["1772590200000000000","up"],["1772590260000000000","%s"]]}]}`, "gpu3", "2026-03-04T02:11:00Z"},
	{`{"timestamp":1772590260000,"message":"{\"node\":\"gpu3\",\"log\":\"%s\"}"}`, "gpu3", "2026-03-04T02:11:00Z"},
	{`1772590260000,"{""host"":""gpu3"",""log"":""%s""}"`, "gpu3", "2026-03-04T02:11:00Z"},
	{`{"reason":"NCCL error","message":"%s","raw":"kernel: %[1]s"}`, "", ""},
	{`{"host":"gpu3","message":"%s`, "gpu3", ""},
	{"{\n \"events\": [\n  {\n   \"timestamp\": 1772590200000,\n   \"message\": \"up\"\n  },\n  {\n   \"timestamp\": 1772590260000,\n   \"message\": \"%s\"\n  }\n ]\n}", "", "2026-03-04T02:11:00Z"},
	{"{\n\t\"MESSAGE\" : \"%s\",\n\t\"_HOSTNAME\" : \"gpu3\"\n}\n{\n\t\"_PID\" : \"1\",\n\t\"_TRANSPORT\" : \"journal\"\n}", "gpu3", ""},
	{"__CURSOR=s=1\n__REALTIME_TIMESTAMP=1772590260000000\nMESSAGE=%s\n_HOSTNAME=gpu3\n\n__CURSOR=s=2\n_HOSTNAME=gpu4\n", "gpu3", "2026-03-04T02:11:00Z"},
	{"__CURSOR=s=1\n_HOSTNAME=gpu3\nMESSAGE\nA\x00\x00\x00\x00\x00\x00\x00NVRM: first\n%s\n\n", "gpu3", ""},
	{"Wed 2026-03-04 02:11:00.000000 UTC [s=1;i=2]\n    MESSAGE=%s\n    _HOSTNAME=gpu3\n", "gpu3", "2026-03-04 02:11:00.000000 UTC"},
}

func TestAMessageCountsInAnyWrapper(t *testing.T) {
	for _, w := range wrappers {
		for _, message := range []string{"NVRM: Xid (PCI:0000:5d:00): 48, name=a, Ch 8", "pcieport 0000:5d:00.0: pciehp: Slot(2): Link Down"} {
			s := summarize(t, Window{}, "log", fmt.Sprintf(w.format, message))
			if len(s.Faults) != 1 || s.SuspectLines != 0 {
				t.Errorf("%q gave %+v", w.format, s)
			} else if f := s.Faults[0]; f.Host != w.host || f.First != w.first || f.Example != message || f.Count != 1 || f.Address != "0000:5d:00.0" {
				t.Errorf("%q gave %+v", w.format, f)
			}
		}
	}
}

func TestAStackTraceCountsInAnyWrapperOfOneLine(t *testing.T) {
	for _, w := range wrappers {
		var log strings.Builder
		for _, message := range []string{"INFO: task a:1 blocked for more than 120 seconds.", "Call Trace:", " ? up+0x1/0x9", " rm_ioctl+0x5a/0xb0 [nvidia]"} {
			fmt.Fprintf(&log, w.format+"\n", message)
		}
		if got, _ := counts(strings.NewReader(log.String())); got != "driver_hang\t-\t-\t1\n" && !strings.Contains(w.format, "\n") {
			t.Errorf("%q gave %q", w.format, got)
		}
	}
}

func TestWhatLooksLikeAFaultAndIsNotCountedIsSaid(t *testing.T) {
	logs := []string{
		"[ 1.0] NVRM: Xid (PCI:0000:5d:00):\n79, cut by a mail program",
		"[ 1.0] NVRM: GPU 5d:00: GPU has fallen off the bus.",
		"[ 1.0] pcieport 0000:5d:00.0: PCIe Bus Error: severity=Unheard-of",
		"[ 1.0] NVRM: GPU 0000:5d:00.0: rm_init_adapter failed, device minor number 0",
		"[ 1.0] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Data {0x1, 0x2}",
		"[ 1.0] Call Trace:\n[ 1.1]  rm_ioctl+0x5a/0xb0 [nvidia]",
		"[ 1.0] NVRM: The NVIDIA GPU 0000:5d:00.0 (PCI ID: 10de:2901)\n[ 1.0] NVRM: installed in this system requires use of the NVIDIA open kernel modules.",
		"Sep 23 18:37:03 host python[7]: h1:1:2 [0] init.cc:9 NCCL WARN Cuda failure 'unknown error'",
		"[May 06 2026 09:00:00] [ERROR] [tid 2] something new",
		"[ 1.000000] nvidia-modeset: ERROR: GPU:0: Idling display engine timed out",
		"Sep 23 18:37:03 host bob: mlx5_core 0000:5d:00.0: poll_health:1:(pid 0): Fatal error 1 detected",
		strings.Repeat("x ", maxPrefixBytes) + xid79,
		strings.Repeat("x", maxLineBytes+100) + xid79,
		strings.Repeat("x", 3*blockBytes) + xid79 + strings.Repeat("x", blockBytes),
		`{"MESSAGE":"` + xid79 + `","_TRANSPORT":"syslog","SYSLOG_IDENTIFIER":"kernel"}`,
		"__CURSOR=s=1\nMESSAGE=" + xid79 + "\n_TRANSPORT=stdout\n",
	}
	for _, prefix := range []string{
		"12,1,2,-;", "<12>[ 1.5] ", "user  :warn  : [ 1.5] ", "192.0.2.10: user: warning: [2026-04-22T21:30:51.5Z]: ", "6,1,2,-;audit: name=",
		"Sep 23 18:37:03 host sshd[4]: ", "Sep 23 18:37:03 host root: kernel: ", "Sep 23 18:37:03 host kernel: audit: kernel: ",
		"[ 12.000000] host agent[7]: ", "[ 1.000000] audit: name=", "[ 1.000000] some words ",
	} {
		logs = append(logs, prefix+xid79)
	}
	for _, log := range logs {
		s := summarize(t, Window{}, "log", log)
		var out strings.Builder
		if err := s.WriteText(&out); err != nil || len(s.Faults) != 0 || s.SuspectLines != 1 || strings.Contains(out.String(), "No faults") ||
			!strings.Contains(out.String(), s.SuspectExamples[0].Line) {
			t.Errorf("%.120q gave %d suspects, and\n%s", log, s.SuspectLines, out.String())
		}
	}
}

func TestASymptomIsSaidOnlyFarFromAFault(t *testing.T) {
	const symptom, fault = "] NVRM: GPU 0000:5d:00.0: rm_init_adapter failed\n", "] NVRM: Xid (PCI:0000:5d:00): 62, x\n"
	for log, want := range map[string]uint64{
		"[10.0" + symptom + "[11.0" + fault + "[12.0" + symptom:   0,
		"[10.0" + symptom + "[500.0" + fault + "[900.0" + symptom: 2,
		"a1: [10.0" + symptom + "a2: [10.0" + fault:               1,
		"[10.0" + strings.TrimSpace(fault) + " [10.1] " + xid79:   1,
	} {
		if s := summarize(t, Window{}, "log", log); s.SuspectLines != want || len(s.Faults) != 1 {
			t.Errorf("%s gave %+v", log, s)
		}
	}
}

func TestHealthyLogsGiveNothing(t *testing.T) {
	for _, log := range []string{
		samples(t)["healthy-boot.log"][0], "gpu1:7:7 [0] NCCL INFO Init COMPLETE", "[May 06 2026 09:00:00] [INFO] [tid 2] started",
		`{"_TRANSPORT":"kernel","MESSAGE":"usb 1-1: new device"}`, `{"log":"[    1.500000] usb 1-1: new device"}`,
		strings.Repeat("May  6 09:00:00 h app[1]: Fatal error in my own code\n", 2*maxProbeLines) + "May  6 09:00:01 h kernel: usb 1-1: new device",
	} {
		if s := summarize(t, Window{}, "log", log); !s.FoundNothing() {
			t.Errorf("%.100q gave %+v", log, s)
		}
	}
}
