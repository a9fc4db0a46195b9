package monitor

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gpu_node_exporter/internal/model"
)

func describe(update Update) string {
	words := []string{string(update.Health.Status) + ":"}
	for _, t := range update.Transitions {
		words = append(words, fmt.Sprint(t.Number, " ", t.Change))
	}
	return strings.Join(words, " ")
}

func TestSubscribersGetEveryTransitionOnceWhateverTheirPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, f, stop := watch(t, "", model.PortActive)
		evaluate := func(portState string, sources model.Sources) {
			time.Sleep(time.Second)
			f.set(portState, 0)
			m.Evaluate(t.Context(), sources)
		}
		expect := func(updates <-chan Update, want string) {
			t.Helper()
			if got := describe(<-updates); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		quick, slow := m.Subscribe(), m.Subscribe()
		expect(quick, "unknown:") // the fake node has no driver

		evaluate(model.PortDown, model.HealthSources)
		expect(quick, "critical: 1 started 2 recorded")
		expect(m.Subscribe(), "critical: 1 started 2 recorded")

		// A scrape of one collector finds the change, and the evaluation that comes with it is still a complete one.
		evaluate(model.PortActive, model.Sources{model.SourceRDMA})
		expect(quick, "critical: 3 ended")
		evaluate(model.PortActive, model.HealthSources)
		expect(quick, "unknown:")
		expect(slow, "unknown: 1 started 2 recorded 3 ended")

		stop()
		if _, open := <-quick; open {
			t.Error("the subscription is still open")
		}
		if _, open := <-m.Subscribe(); open {
			t.Error("a stopped monitor has an update")
		}
	})
}

func TestASubscriberThatNeverReadsKeepsOnlyTheLatestTransitions(t *testing.T) {
	s := &subscription{updates: make(chan Update, 1)}
	for range 3 * maxPendingTransitions {
		s.send(&Evaluation{}, []model.Transition{{Change: model.Started}})
	}
	if got := (<-s.updates).Transitions; len(got) != maxPendingTransitions || got[0].Number != 2*maxPendingTransitions+1 {
		t.Errorf("it has %d transitions, from number %d", len(got), got[0].Number)
	}
}
