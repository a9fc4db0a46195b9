package nodes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gpu_node_exporter/internal/model"
)

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"gpu02 gpu01 gpu03 gpu07 login": "gpu[01-03,07],login gpu[01-03,07],login", "n9 n10 n011": "n[9-10,011] n[9-10,011]",
		"a1.dc2.org a2.dc2.org": "a1.dc2.org,a2.dc2.org a[1-2].dc2.org", "192.0.2.9 192.0.2.10": "192.0.2.[9-10] 192.0.2.[9-10]",
	} {
		if got := Compress(strings.Fields(names)) + " " + Abbreviate(strings.Fields(names)); got != want {
			t.Errorf("%s: got %s", names, got)
		}
	}
}

func TestACompressedListExpandsToItsNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shapes := []string{"n%d", "n%02d", "n%03d", "r1n%d", "n%d-ib", "n%d.dc2.org", "192.0.2.%d", "[::1]:%d", "a:%d", "n%d00000000000"}
	for range 300 {
		var names []string
		for range 1 + random.IntN(60) {
			names = append(names, fmt.Sprintf(shapes[random.IntN(len(shapes))], random.IntN(14)))
		}
		for _, list := range []string{Compress(names), Abbreviate(names)} {
			if again, err := Expand(list); err != nil || !slices.Equal(model.Union(again), model.Union(names)) {
				t.Fatalf("%q became %s: %v", names, list, err)
			}
		}
	}
}

func TestShortNamesKeepAPortOnlyWhereItTellsNodesApart(t *testing.T) {
	nodes, _ := defaults.FromList("a:1,b:1,b:2,https://c:1/x,d,[::1]:5")
	if got := fmt.Sprint(ShortNames(nodes)); got != "map[[::1]:5:::1 a:1:a b:1:b:1 b:2:b:2 d:d https://c:1/x:c]" {
		t.Error(got)
	}
}

func TestNodesThatHangDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = time.Minute
		var asked atomic.Int64
		start, count := time.Now(), min(4*atOnce, maxWaiting())
		AskAll(make([]Node, count), func(Node) int64 { time.Sleep(timeout); return asked.Add(1) })
		if took := time.Since(start); took > timeout+3*patience || int(asked.Load()) != count {
			t.Errorf("%d of %d nodes took %s", asked.Load(), count, took)
		}
	})
}
