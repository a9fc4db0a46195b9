package nodes

import (
	"sync"
	"syscall"
	"time"
)

// So many nodes are asked at a time, since the handshakes of thousands would outlast their timeouts.
// One that has not answered after patience stops counting, so that nodes which hang do not hold up the others.
const (
	atOnce   = 512
	patience = 500 * time.Millisecond
)

// maxWaiting leaves each node two descriptors, which looking up its name takes.
func maxWaiting() int {
	const reserve = 32
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return max(1, (int(min(limit.Cur, 2*Max))-reserve)/2)
}

// AskAll returns the results in the order of the nodes.
func AskAll[T any](nodes []Node, ask func(Node) T) []T {
	results, fresh, waiting := make([]T, len(nodes)), make(chan struct{}, atOnce), make(chan struct{}, maxWaiting())
	var wg sync.WaitGroup
	for i, node := range nodes {
		waiting <- struct{}{}
		fresh <- struct{}{}
		wg.Go(func() {
			makeRoom := sync.OnceFunc(func() { <-fresh })
			defer time.AfterFunc(patience, makeRoom).Stop()
			results[i] = ask(node)
			makeRoom()
			<-waiting
		})
	}
	wg.Wait()
	return results
}
