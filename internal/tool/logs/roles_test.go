package logs

import (
	"fmt"
	"strings"
	"testing"
)

func xidAt(prefix string, code int) string {
	return fmt.Sprintf("%s NVRM: Xid (PCI:0000:01:00): %d, x\n", prefix, code)
}

func TestTheHostThatFailedFirst(t *testing.T) {
	const transportError = "b2:1:2 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion with error 12, opcode 0\n"
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"a central syslog, over New Year": {
			[]string{"log", samples(t)["cluster-syslog.log"][0]}, "gpu04 failed_first, gpu05 failed, gpu01 followed, gpu03 followed, gpu02 minor",
		},
		"a job's output": {[]string{"log", samples(t)["job-output.log"][0]}, "gpu08 failed_first, gpu09 followed, gpu10 followed"},
		"a file for each node": {
			[]string{"x/dmesg-a1.txt", xidAt("[Wed Mar  4 02:20:00 2026]", 45), "x/b2/var/log/dmesg.1.gz", xidAt("[Wed Mar  4 02:10:00 2026]", 48)}, "b2 failed_first, a1 followed",
		},
		"hosts in two zones": {
			[]string{"log", xidAt("2026-03-04T02:00:00Z a1 kernel:", 48) + xidAt("2026-03-04T10:00:00+09:00 b2 kernel:", 48)}, "b2 failed_first, a1 failed",
		},
		"a failure outranks an application's earlier error": {
			[]string{"log", xidAt("Mar  4 01:00:00 a1 kernel:", 13) + xidAt("Mar  4 02:00:00 b2 kernel:", 48)}, "b2 failed_first, a1 failed",
		},
		"uptimes do not order hosts":  {[]string{"log", xidAt("a1: [9.0]", 48) + xidAt("b2: [5.0]", 48) + xidAt("c3: [1.0]", 45)}, "a1 failed, b2 failed, c3 followed"},
		"the only host that failed":   {[]string{"log", xidAt("a1: [9.0]", 48), "job", transportError}, "a1 failed_first, b2 followed"},
		"a cause whose line was lost": {[]string{"log", xidAt("a1:", 45) + "b2: NVRM: Xid (PCI:0000:01:00): 45, Ch 1 caused by previous Xid 149"}, "b2 failed_first, a1 followed"},
		"a link that took a job down": {
			[]string{"log", "Mar  4 02:00:00 a1 kernel: mlx5_core 0000:01:00.0 eth2: Link down", "job", "[2026-03-04 02:00:20] " + transportError}, "a1 failed_first, b2 followed",
		},
	} {
		var got []string
		for _, h := range summarize(t, Window{}, c.files...).Hosts {
			got = append(got, fmt.Sprint(h.Name, " ", h.Role))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestTheFilesOfOneHostAddUpInOrder(t *testing.T) {
	s := summarize(t, Window{}, "log/dmesg", xidAt("[Wed Mar  4 02:00:00 2026]", 45)+xidAt("[Wed Mar  4 02:00:01 2026]", 48), "log/dmesg.0", xidAt("[Wed Mar  4 01:59:00 2026]", 48))
	if f := s.Faults[0]; len(s.Faults) != 2 || f.Host != "" || f.Count != 2 || f.First != "Mar  4 01:59:00 2026" || s.Faults[1].Follows == nil {
		t.Errorf("got %+v", s)
	}
}

func TestATransportErrorNamesItsHostAndDeviceAndATimeoutFollowsIt(t *testing.T) {
	faults := summarize(t, Window{}, "job.out", samples(t)["job-output.log"][0]).Faults
	if f := faults[1]; f.Host != "gpu08" || f.Device != "mlx5_4" || f.File != "job.out" || f.Follows == nil || f.Follows.Kind != "nccl_port_error" {
		t.Errorf("got %+v", f)
	}
	if f := faults[3]; f.Kind != "nccl_timeout" || f.Host != "" || f.Follows == nil || f.Follows.Host != "gpu08" {
		t.Errorf("got %+v", f)
	}
}
