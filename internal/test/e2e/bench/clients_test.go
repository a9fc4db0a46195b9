//go:build bench

package bench

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/dumps"
	"gpu_node_exporter/internal/test/harness"
)

// answerDelay is about what a node takes for a new reading.
const answerDelay = 200 * time.Millisecond

// copiesOf gives many nodes a real exporter's answers, each on a loopback address of its own. The first ones never answer.
// It returns the flag that names them.
func copiesOf(b *testing.B, exporter *harness.Exporter, count, hanging int) string {
	var answers sync.Map
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, _ := answers.LoadOrStore(r.URL.Path, sync.OnceValue(func() string {
			_, body, _ := harness.Get(exporter.URL(r.URL.RequestURI()), nil)
			return body
		}))
		time.Sleep(answerDelay)
		fmt.Fprint(w, answer.(func() string)())
	})}
	b.Cleanup(func() { _ = server.Close() })
	var addresses strings.Builder
	for i := range count {
		listener := harness.Must(net.Listen("tcp", fmt.Sprintf("127.1.%d.%d:0", i/250, i%250+1)))(b)
		b.Cleanup(func() { _ = listener.Close() })
		if fmt.Fprintln(&addresses, listener.Addr()); i >= hanging {
			go func() { _ = server.Serve(listener) }()
		}
	}
	path := filepath.Join(b.TempDir(), "nodes")
	harness.Check(b, os.WriteFile(path, []byte(addresses.String()), 0o644))
	return "--nodes-file=" + path
}

func BenchmarkJob(b *testing.B) {
	node := harness.NewHGX(b)
	for gpu := range node.GPUs {
		node.Write(fmt.Sprint("jobs/", gpu), "7")
	}
	exporter := harness.Serve(b, node, "--path.state="+b.TempDir(), "--collector.owners.job-map-dir="+node.Path("jobs"))
	exporter.Scrape()
	exporter.Await(harness.Finds("gpu_off_bus " + node.Break("gpu-off-bus", 3)))
	for _, hanging := range []int{0, 10} {
		run := timed(b, fmt.Sprintf("hit %d other nodes", 999-hanging), harness.Binary(b), "job", "7", copiesOf(b, exporter, 1000, hanging))
		judge(b, atMost(fmt.Sprintf("job, 1,000 nodes of which %d hang, seconds", hanging), run.wallSeconds, 5, fmt.Sprintf("%.0f MiB", run.mebibytes)))
	}
}

func BenchmarkFleet(b *testing.B) {
	node := harness.NewHGX(b)
	exporter := harness.Serve(b, node)
	exporter.Await(harness.Finds("gpu_off_bus " + node.Break("gpu-off-bus", 3)))
	for _, c := range []struct {
		command, want   string
		nodes, hanging  int
		seconds, memory float64
	}{
		{"status", "1000 critical", 1000, 0, 5, 200}, {"status", "990 critical", 1000, 10, 5, 200}, {"status", "9900 critical", 10_000, 100, 50, 2000},
		{"history", "on 1000 nodes", 1000, 0, 5, 200}, {"diff", "0 of 1000 nodes", 1000, 0, 5, 200},
	} {
		name := fmt.Sprintf("fleet %s, %d nodes, %d hang", c.command, c.nodes, c.hanging)
		b.Run(name, func(b *testing.B) {
			run := timed(b, c.want, "prlimit", "--nofile=1024", harness.Binary(b), "fleet", c.command, copiesOf(b, exporter, c.nodes, c.hanging))
			judge(b, atMost(name+", s", run.wallSeconds, c.seconds, "with 1,024 open files"), atMost(name+", MiB", run.mebibytes, c.memory, "at the peak"))
		})
	}
}

func BenchmarkDumps(b *testing.B) {
	const ranks, entries, absent = 4096, 2000, 2731
	for suffix, encode := range map[string]func(dumps.Dump) []byte{"": dumps.Pickle, ".json": dumps.JSON} {
		dir := b.TempDir()
		path := func(rank int) string { return filepath.Join(dir, fmt.Sprintf("trace_rank_%d%s", rank, suffix)) }
		waiting := encode(dumps.AllReduces(ranks, entries, entries-1))
		harness.Check(b, os.WriteFile(path(0), waiting, 0o644))
		harness.Check(b, os.WriteFile(path(absent), encode(dumps.AllReduces(ranks, entries-1, entries-1)), 0o644))
		for rank := 1; rank < ranks; rank++ {
			if rank != absent {
				harness.Check(b, os.Link(path(0), path(rank)))
			}
		}
		run := timed(b, fmt.Sprint("Rank ", absent, " never joined"), harness.Binary(b), "logs", dir)
		name := fmt.Sprintf("4,096 dumps%s", suffix)
		judge(b, atMost(name+", seconds", run.wallSeconds, 90, fmt.Sprintf("%d kB each", len(waiting)/1000)), atMost(name+", MiB", run.mebibytes, 512, "at the peak"))
	}
}
