package logs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/dumps"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// The outputs here are made up in the formats of PyTorch, NCCL and the launchers, and their causes are model-labelled.

func timeout(rank int) string {
	return fmt.Sprintf("[rank%d]:[E506 11:30:31.120000000 ProcessGroupNCCL.cpp:632] [Rank %[1]d] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n", rank)
}

// raises is a traceback. Without a rank it has no prefix, as in PyTorch before 2.3.
func raises(rank int, exception string) string {
	prefix := ""
	if rank >= 0 {
		prefix = fmt.Sprintf("[rank%d]: ", rank)
	}
	return prefixed(prefix, "Traceback (most recent call last):\n  File \"train.py\", line 8, in <module>\n    step = 3\n"+exception+"\n")
}

// exits is torchrun's summary on a node with four ranks.
func exits(host string, rank, code int, clock string) string {
	return fmt.Sprintf(`E0506 %[5]s.000000 41 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: %[3]d) local_rank: %[4]d (pid: 7) of binary: python
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
Root Cause (first observed failure):
[0]:
  time      : 2026-05-06_%[5]s
  host      : %[1]s
  rank      : %[2]d (local_rank: %[4]d)
  exitcode  : %[3]d (pid: 7)
============================================================
`, host, rank, code, rank%4, clock)
}

func prefixed(prefix, lines string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n"+prefix) + "\n"
}

func ncclSays(host, message string) string {
	return host + ":70:91 [0] net.cc:1 NCCL WARN " + message + "\n"
}

func starts(host string, n int) string {
	return fmt.Sprintf("%s:70:70 [0] NCCL INFO Bootstrap : Using ib0:192.0.2.%d<0>\n", host, n)
}

func noAnswerFrom(host string, n int) string {
	return ncclSays(host, fmt.Sprintf("NET/IB : Got completion from peer 192.0.2.%d<4100> with error 12, opcode 0, len 0, vendor err 129", n))
}

const (
	steps     = "step 10 loss 2.5\nstep 20 loss 2.4\nstep 30 loss 2.3\n"
	eccError  = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
	timeLimit = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-05-06T12:00:00 DUE TO TIME LIMIT ***\n"
	gpuLost   = "May  6 %s n2 kernel: NVRM: Xid (PCI:0000:5d:00): 79, GPU has fallen off the bus.\n"
)

var victim = timeout(1) + exits("n1.example.org", 1, -6, "11:30:40")

// outputs has by each case its files, and the cause, the host and the ranks.
var outputs = map[string]struct {
	files []string
	want  string
}{
	"a victim's lines come first":      {[]string{victim + raises(6, eccError) + exits("n2.example.org", 6, 1, "11:20:33")}, "hardware n2 [6]"},
	"an exception":                     {[]string{raises(6, "KeyError: 'x'") + exits("n2", 6, 1, "11:20:33") + victim}, "application n2 [6]"},
	"an exception of an odd name":      {[]string{raises(6, "queue.Empty") + exits("n2", 6, 1, "11:20:33")}, "application n2 [6]"},
	"an exception without a prefix":    {[]string{raises(-1, "ValueError: shape [64,128] at [1.5]") + exits("n2", 6, 1, "11:20:33") + victim}, "application n2 []"},
	"the exit may be a victim's":       {[]string{raises(-1, eccError) + victim}, "hardware  []"},
	"the same exception on two hosts":  {[]string{raises(1, "KeyError: 1") + raises(6, "KeyError: 1") + exits("n1", 1, 1, "11:20:33") + exits("n2", 6, 1, "11:20:34")}, "application  [1 6]"},
	"the earlier of two exceptions":    {[]string{raises(1, "KeyError: 1") + raises(6, "KeyError: 1") + exits("n1", 1, 1, "11:21:00") + exits("n2", 6, 1, "11:20:34")}, "application n2 [6]"},
	"code that quotes a message":       {[]string{raises(6, "    raise RuntimeError(\"uncorrectable ECC error\" if bad else why)\nKeyError: 1")}, "application  [6]"},
	"a rank placed by counting":        {[]string{"[default3]:" + prefixed("[rank7]:", eccError) + "srun: error: n1: task 0: Terminated\nsrun: error: n2: task 1: Exited with exit code 1\n"}, "hardware n2 [7]"},
	"an exception after a timeout":     {[]string{timeout(1) + raises(1, "IndexError: out of range")}, "unknown  []"},
	"an absurd size after a timeout":   {[]string{timeout(1) + raises(2, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate more than 1EB memory.")}, "unknown  []"},
	"a lost connection blames nobody":  {[]string{raises(1, "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.2]:80") + exits("n1", 1, 1, "11:20:33")}, "unknown  []"},
	"one rank prints no timeout":       {[]string{timeout(0) + timeout(1) + timeout(3)}, "unknown  [2]"},
	"a few ranks print one":            {[]string{timeout(0) + timeout(9)}, "unknown  []"},
	"a kill":                           {[]string{steps + exits("n2", 6, -9, "11:20:33") + victim}, "unknown n2 [6]"},
	"a kill that the kernel explains":  {[]string{exits("n2", 6, -9, "11:20:33"), "May  6 11:20:30 n2 kernel: Out of memory: Killed process 7 (python)\n"}, "application n2 []"},
	"a kill by the launcher":           {[]string{timeout(1) + "srun: error: n2: task 1: Killed\n"}, "unknown  []"},
	"Slurm's limit on memory":          {[]string{exits("n2", 6, -9, "11:20:33") + "srun: error: n2: task 1: Out Of Memory\n"}, "application n2 []"},
	"a limit that names no host":       {[]string{exits("n2", 6, -9, "11:20:33") + "error: Detected 2 oom_kill events in StepId=7.batch.\n"}, "application n2 [6]"},
	"an error of one queue":            {[]string{ncclSays("n2", "NET/IB : mlx5_1:1 async fatal event on QP (0x73): invalid request local work queue error")}, "unknown  []"},
	"a cleanup that fails":             {[]string{steps + "Traceback (most recent call last):\n  File \"util.py\", line 300, in _run_finalizers\nOSError: [Errno 16] Device or resource busy\n"}, "none  []"},
	"a process id is no year":          {[]string{strings.ReplaceAll(exits("n2", 6, -9, "11:20:33"), " 41 ", " 4100 "), "2026-05-06T11:20:30Z n2 kernel: Out of memory: Killed process 7 (python)\n"}, "application n2 []"},
	"a node that died":                 {[]string{"slurmstepd-n1: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-05-06T11:00:00 DUE TO NODE FAILURE ***\nsrun: error: Node failure on n2\n"}, "hardware n2 []"},
	"a time limit":                     {[]string{steps + timeLimit + raises(1, "RuntimeError: the data loader is gone")}, "application  []"},
	"a hang until the time limit":      {[]string{timeout(1) + timeLimit}, "unknown  []"},
	"a cancellation":                   {[]string{"slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-05-06T12:00:00 ***\n" + raises(1, "ValueError: closed file")}, "unknown  []"},
	"a warning of the fabric manager":  {[]string{"n2: x.py:1: UserWarning: CUDA initialization: Error 802: system not yet initialized\n" + raises(-1, "ValueError: no GPUs found")}, "setup n2 []"},
	"no answer at the start":           {[]string{starts("n1", 1) + starts("n2", 2) + noAnswerFrom("n1", 2)}, "setup  []"},
	"no answer in mid-run":             {[]string{starts("n1", 1) + starts("n2", 2) + steps + noAnswerFrom("n1", 2) + noAnswerFrom("n3", 2)}, "unknown n2 []"},
	"no answer from a peer that died":  {[]string{starts("n1", 1) + noAnswerFrom("n1", 2) + prefixed("n2: ", raises(6, "KeyError: 1"))}, "application n2 [6]"},
	"no answer from two peers":         {[]string{starts("n2", 2) + starts("n3", 3) + steps + noAnswerFrom("n1", 2) + noAnswerFrom("n1", 3)}, "unknown  []"},
	"a port's own error":               {[]string{noAnswerFrom("n1", 2) + ncclSays("n2", "NET/IB : mlx5_1:1 Got async event : port error")}, "hardware n2 []"},
	"the kernel knows more":            {[]string{victim, fmt.Sprintf(gpuLost, "11:20:30")}, "hardware n2 []"},
	"a fault of another day":           {[]string{raises(6, "KeyError: 1") + exits("n3", 6, 1, "11:20:33"), fmt.Sprintf(gpuLost, "01:00:00")}, "application n3 [6]"},
	"a fault after the job":            {[]string{victim, fmt.Sprintf(gpuLost, "13:00:00")}, "unknown  []"},
	"two hosts in an unknown order":    {[]string{xidAt("a1: [9.0]", 48) + xidAt("b2: [5.0]", 48)}, "hardware  []"},
	"an application's Xid":             {[]string{xidAt("a1: [9.0]", 13)}, "application a1 []"},
	"a file server that came back":     {[]string{"[ 1.000000] nfs: server a not responding, still trying\n[ 9.000000] nfs: server a OK\n"}, "none  []"},
	"another that did not":             {[]string{"[ 1.000000] nfs: server a not responding\n[ 2.000000] nfs: server b not responding\n[ 9.000000] nfs: server b OK\n"}, "setup  []"},
	"a bug report's own labels":        {[]string{"Start of NVIDIA bug report\nuname: Linux n2 6.8.0\nlast error: none\n" + xidAt("[9.000000]", 48)}, "hardware n2 []"},
	"a daemon's traceback":             {[]string{"May  6 11:00:00 n1 kernel: up\n" + prefixed("May  6 11:00:01 n1 cloud-init[9]: ", raises(-1, "KeyError: 1"))}, "none  []"},
	"noise":                            {[]string{ncclSays("n1", "Failed to open libibverbs.so[.1]") + ncclSays("n1", "something new") + "ERROR: no proxy\n" + steps}, "none  []"},
	"an exception that was caught":     {[]string{raises(0, "torch.OutOfMemoryError: CUDA out of memory.") + steps}, "none  []"},
	"an exception at exit":             {[]string{steps + "Exception ignored in: <function _Iter.__del__>\n" + raises(-1, "AssertionError: can only test a child process")}, "none  []"},
	"one that was caught, then a hang": {[]string{raises(0, "KeyError: 1") + steps + victim}, "unknown  []"},
	"progress that was buffered":       {[]string{raises(6, "KeyError: 1") + steps + exits("n2", 6, 1, "11:20:33")}, "application n2 [6]"},
	"bars that are drawn once more":    {[]string{raises(6, "KeyError: 1") + strings.Repeat("  5%|#   | 50/1000 [00:10<03:10,  5.0it/s]\n", 8)}, "application  [6]"},
	"a traceback that is cut short":    {[]string{steps + "Traceback (most recent call last):\n  File \"train.py\", line 8\n"}, "unknown  []"},
	"an error of an unknown kind":      {[]string{steps + "FATAL: the flux capacitor is cold\n"}, "unknown  []"},
	"a bare kill":                      {[]string{steps + "/var/spool/slurmd/job7/slurm_script: line 9:  4100 Killed   python train.py\n"}, "unknown  []"},
}

func concluded(t *testing.T, files ...string) string {
	t.Helper()
	var named []string
	for i, content := range files {
		named = append(named, strings.Repeat("log.", i+1)+"txt", content)
	}
	c := summarize(t, Window{}, named...).Conclusion
	if c.Summary == "" || c.Cause != "none" && (c.Action == "" || c.Advice == "") {
		t.Errorf("%+v does not say what to do", c)
	}
	return fmt.Sprint(c.Cause, " ", c.Host, " ", c.Ranks)
}

func TestConclusions(t *testing.T) {
	for name, c := range outputs {
		if got := concluded(t, c.files...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		// Far into a long file, lines are read another way.
		if padding := strings.Repeat("torch is busy\n", 2*maxProbeLines); len(c.files) == 1 && !strings.Contains(c.files[0], "kernel:") && !strings.Contains(c.files[0], "000000] ") {
			if got := concluded(t, padding+c.files[0]); got != c.want {
				t.Errorf("%s, after many lines: got %q, want %q", name, got, c.want)
			}
		}
	}
}

func TestEachLaunchersPrefixNamesTheHost(t *testing.T) {
	for prefix, other := range map[string]string{
		"  3: ":                                 "  0: ",
		"3: [default2]:":                        "0: [default1]:",
		"[1,3]<stderr>:":                        "[1,0]<stderr>:",
		"2026-05-06T11:20:00.5Z [1,3]<stdout>:": "2026-05-06T11:20:00.5Z [1,0]<stdout>:",
		"\x1b[36m(Worker pid=5, ip=192.0.2.2)\x1b[0m ": "(Worker pid=4) ",
		"[pod/train-worker-1/main] ":                   "[pod/train-worker-0/main] ",
		"n2: ":                                         "n1: ",
		"192.0.2.2: ":                                  "192.0.2.1: ",
	} {
		for exception, want := range map[string]string{eccError: "hardware n2 [6]", "ZeroDivisionError: by zero": "application n2 [6]"} {
			output := prefixed(other, starts("n1", 1)) + prefixed(prefix, starts("n2", 2)) + prefixed(other, timeout(1)) + prefixed(prefix, raises(6, exception))
			if got := concluded(t, output); got != want {
				t.Errorf("%q: got %q, want %q", prefix, got, want)
			}
		}
	}
}

func TestNoVictimIsListedAsFailed(t *testing.T) {
	s := summarize(t, Window{}, "log", starts("n2", 2)+steps+noAnswerFrom("n1", 2))
	if !slices.Equal(s.Hosts, []Host{{Name: "n1", Role: Followed, Fault: s.Hosts[0].Fault}}) {
		t.Errorf("got %+v", s.Hosts)
	}
}

func TestAFloodOfVictimsHidesNoCause(t *testing.T) {
	var output jobOutput
	file := &outputFile{}
	for rank := range maxSigns {
		victim := jobline.Line{Kind: jobline.Timeout, Writer: jobline.Nobody}
		victim.Task = rank
		output.add(file, victim, date{})
	}
	output.add(file, jobline.Line{Kind: jobline.Exception, Writer: jobline.Nobody}, date{})
	if e := output.explain(output.weighed()); e.Cause != "application" || len(output.signs) > maxSigns {
		t.Errorf("got %+v from %d signs", e, len(output.signs))
	}
}

func TestRanksAreNamedAsRanges(t *testing.T) {
	for want, ranks := range map[string][]int{"": nil, "rank 3": {3}, "ranks 0-2, 7, 9-10": {0, 1, 2, 7, 9, 10}} {
		if got := nameRanks(ranks); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestABadDumpIsNamedAndTheOthersStillCount(t *testing.T) {
	dir := t.TempDir()
	for rank := range 4 {
		last := 5 - rank/3
		harness.Check(t, os.WriteFile(fmt.Sprintf("%s/trace_rank_%d", dir, rank), dumps.Pickle(dumps.AllReduces(8, last, 4)), 0o644))
	}
	whole := dumps.Pickle(dumps.AllReduces(8, 5, 4))
	bad := map[string][]byte{"trace_rank_4": whole[:len(whole)/2], "trace_rank_5": nil, "trace_rank_6": []byte("\x80\x02K\x01."), "trace_rank_7.json": []byte("\x1b[2J"), "copy_of_rank_0": whole, "copy_of_rank_9": nil}
	for name, content := range bad {
		harness.Check(t, os.WriteFile(dir+"/"+name, content, 0o644))
	}
	harness.Check(t, os.WriteFile(dir+"/slurm-7.out", []byte(exits("n2", 3, -15, "11:30:00")), 0o644))
	var d Digest
	d.ReadFiles([]string{dir, dir + "/slurm-7.out"})
	s := d.Summary()
	if c := s.Conclusion; !slices.Equal(c.Ranks, []int{3}) || c.Host != "n2" || s.Dumps != 4 || len(s.Errors) != len(bad) {
		t.Errorf("got %+v", s)
	}
	for name := range bad {
		if !slices.ContainsFunc(s.Errors, func(message string) bool { return strings.Contains(message, dir+"/"+name) }) {
			t.Errorf("no error names %s: %q", name, s.Errors)
		}
	}
}

func TestAFileServersReturnIsSeenInALargeLog(t *testing.T) {
	const prefix = "May  6 11:00:00 n1 kernel: Lustre: work-OST0001-osc-ffff: Connection "
	noise := strings.Repeat("May  6 11:00:00 n1 kernel: all is well\n", blockBytes/30)
	lost := noise + prefix + "to work-OST0001 (at 192.0.2.1@o2ib) was lost\n" + noise
	if without, with := concluded(t, lost), concluded(t, lost+prefix+"restored to 192.0.2.1@o2ib\n"); without != "setup n1 []" || with != "none  []" {
		t.Errorf("got %q, and after its return %q", without, with)
	}
}
