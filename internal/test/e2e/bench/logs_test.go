//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

var ordinaryLines = []string{
	"kernel: [%d.%06d] audit: type=1400 audit(1767225600.123:4567): apparmor=\"STATUS\" operation=\"profile_replace\" name=\"/usr/sbin/chronyd\"",
	"kernel: [%d.%06d] mlx5_core 0000:19:00.0 ib0: renamed from eth0",
	"kernel: [%d.%06d] cni0: port 7(veth1f2e3d4c) entered forwarding state",
	"kernel: [%d.%06d] Lustre: scratch-OST0004-osc-ffff9a1b: Connection restored to 192.0.2.14@o2ib",
	"systemd[1]: Started session-%d.scope - Session %d of User train.",
	"kubelet[2301]: I0101 00:00:00.%06d 2301 reconciler.go:%d] \"operationExecutor.VerifyControllerAttachedVolume started for volume\"",
}

// writeLog writes a gigabyte of syslog, with an Xid in one line of so many.
func writeLog(b *testing.B, oneIn int) (path string, xids int) {
	path = filepath.Join(b.TempDir(), "syslog")
	file := harness.Must(os.Create(path))(b)
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	for size, line := 0, 0; size < 1e9; line++ {
		message := fmt.Sprintf(ordinaryLines[random.IntN(len(ordinaryLines))], line/100, random.IntN(1e6))
		if line%oneIn == 0 {
			message = fmt.Sprintf("kernel: [%d.000000] %s", line/100, simnode.XidLine("0000:18:00.0", 13, "pid=4242, name=python3, Graphics SM Warp Exception on (GPC 1, TPC 2, SM 0)"))
			xids++
		}
		size += harness.Must(fmt.Fprintf(out, "Jan  1 %02d:%02d:%02d gpu17 %s\n", line/360000%24, line/6000%60, line/100%60, message))(b)
	}
	harness.Check(b, out.Flush())
	harness.Check(b, file.Close())
	return path, xids
}

func BenchmarkLogs(b *testing.B) {
	rare := logsAgainstGrep(b, 1000)
	judge(b, atLeast(rare.name, rare.value, 0.25, rare.detail), logsAgainstGrep(b, 100), logsAgainstGrep(b, 10))
}

func logsAgainstGrep(b *testing.B, oneIn int) figure {
	path, xids := writeLog(b, oneIn)
	var us, grep, memory []float64
	for range 7 {
		run := timed(b, fmt.Sprint(xids, " times"), harness.Binary(b), "logs", path)
		us, memory = append(us, run.cpuSeconds), append(memory, run.mebibytes)
		grep = append(grep, timed(b, fmt.Sprint(xids), "grep", "-c", "NVRM", path).cpuSeconds)
	}
	harness.Check(b, os.Remove(path))
	return unlimited(fmt.Sprintf("logs / grep, 1 line in %d an Xid", oneIn), median(grep)/median(us),
		fmt.Sprintf("1 GB in %.2f s and %.0f MiB, grep %.2f s", median(us), median(memory), median(grep)))
}
