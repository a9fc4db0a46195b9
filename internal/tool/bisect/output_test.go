package bisect

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const (
	newLayout = `# nThread 1 nGpus 8 minBytes 1024 maxBytes 2147483648 step: 2(factor)
#  Rank  0 Group  0 Pid 249104 on gpu1 device  0 [0000:00:05] NVIDIA B200
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
        1024           256     float     sum      -1    31.05    0.03    0.06       0    30.50    0.03    0.06       0
  2147483648     536870912     float     sum      -1  1.1e+04  195.00  365.62       0    11013  195.20  366.00     N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 182.9
`
	oldLayout = `# nThread 1 nGpus 8 minBytes 8 maxBytes 134217728 step: 2(factor)
#       size         count    type   redop     time   algbw   busbw  error     time   algbw   busbw  error
   134217728      33554432   float     sum   1795.3   74.76  130.83  5e-07   1793.6   74.83  130.95  5e-07
# Out of bounds values : 0 OK
`
	diagText = `OK: level 2 in 31s: 70 passed, 0 failed, 0 warned, 0 skipped

STATUS  TEST        DEVICE                VALUE       REASON
pass    all_reduce  nodes                 360.0 GB/s  bus bandwidth of 16 GPUs
skip    all_reduce  nics                  -           there is no active RDMA port
pass    all_reduce  GPU 0 (0000:18:00.0)  -           it took part
`
	diagJSON = `{
  "tests": [
    {"test": "all_reduce", "device": "", "path": "nodes", "status": "pass", "value": 360e9},
    {"test": "tensor", "status": "fail"}
  ]
}
`
)

func read(output string) *transcript {
	t := &transcript{}
	for line := range strings.Lines(output) {
		t.add(line)
		t.addJSON(line)
	}
	return t
}

func TestOutput(t *testing.T) {
	prefixed := func(prefix, output string) string { return prefix + strings.ReplaceAll(output, "\n", "\n"+prefix) }
	cut, _, _ := strings.Cut(newLayout, "  2147483648  ")
	for what, c := range map[string]struct {
		output   string
		timedOut bool
		want     string
	}{
		"the new layout":      {newLayout, false, "passed map[2147483648 bytes:3.6562e+11]"},
		"under srun --label":  {prefixed("10: ", newLayout), false, "passed map[2147483648 bytes:3.6562e+11]"},
		"under mpirun":        {prefixed("[1,0]<stdout>:", newLayout), false, "passed map[2147483648 bytes:3.6562e+11]"},
		"through a terminal":  {strings.ReplaceAll(oldLayout, "\n", "\r\n"), false, "passed map[134217728 bytes:1.3083"},
		"wrong, new":          {strings.Replace(newLayout, "365.62       0", "365.62      17", 1), false, "failed map[] wrong sums: 17 of 536870912"},
		"wrong, old":          {strings.Replace(oldLayout, "0 OK", "3 FAILED", 1), false, "failed map[] wrong sums"},
		"a log line in a row": {strings.Replace(newLayout, "-1  1.1e+04", "-1gpu1:1:1 [0] NCCL INFO Connected all rings\n  1.1e+04", 1), false, "unknown map[] the test gave no speed"},
		"an error of NCCL":    {cut + "gpu2: Test NCCL failure common.cu:1102 'remote process exited'\n", false, "failed map[] Test NCCL failure"},
		"preempted":           {cut + "srun: Job step aborted\n", false, "unknown map[] the launcher failed (exit status 1): srun: Job step aborted"},
		"a hang":              {cut, true, "failed map[] it hung"},
		"a hang at the end":   {newLayout, true, "passed"},
		"queued":              {"srun: job 7 queued and waiting for resources\n", true, "unknown map[] the test did not start"},
		"an escape":           {"\x1b[2Jno such node\n", false, `unknown map[] the launcher failed (exit status 1): \x1b[2Jno`},
		"diag":                {prefixed("0: ", diagText), false, "passed map[nodes:3.6e+11]"},
		"diag fails a GPU":    {strings.Replace(diagText, "pass    all_reduce  GPU", "fail    all_reduce  GPU", 1), false, "failed"},
		"diag could not run":  {"skip  all_reduce  nodes  -  GPU 3 is in use\n", false, "unknown map[] the test gave no speed: GPU 3 is in use"},
		"diag's JSON":         {diagJSON, false, "passed map[nodes:3.6e+11]"},
		"JSON on one line":    {strings.ReplaceAll(diagJSON, "\n", ""), false, "passed map[nodes:3.6e+11]"},
	} {
		r := read(c.output).conclude(errors.New("exit status 1"), c.timedOut)
		if got := fmt.Sprint(r.Outcome, " ", r.Speeds, " ", r.Reason); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", what, got, c.want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	for _, seed := range []string{newLayout, oldLayout, diagText, diagJSON} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		if r := read(output).conclude(nil, false); strings.ContainsAny(r.Reason, "\x1b\n") || r.Outcome == Passed && len(r.Speeds) == 0 {
			t.Errorf("%+v", r)
		}
	})
}
