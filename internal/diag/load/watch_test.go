package load

import (
	"fmt"
	"testing"
)

func TestRise(t *testing.T) {
	const unread = -1
	for _, c := range []struct {
		counts []int
		want   int
	}{
		{[]int{5, 5, 5}, 0},
		{[]int{5, 7, 12}, 7},
		{[]int{5, unread, 5}, 0},
		{[]int{5, 7, 1, 2}, 4},
		{[]int{5, 7, unread}, 2},
		{[]int{5, 5, unread}, unread},
		{[]int{unread, 5, 5}, unread},
		{[]int{unread, unread}, unread},
	} {
		t.Run(fmt.Sprint(c.counts), func(t *testing.T) {
			var r rise
			for _, count := range c.counts {
				if count == unread {
					r.add(nil)
				} else {
					r.add(new(uint64(count)))
				}
			}
			got := unread
			if total := r.total(); total != nil {
				got = int(*total)
			}
			if got != c.want {
				t.Errorf("got %d, want %d", got, c.want)
			}
		})
	}
}
