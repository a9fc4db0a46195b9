package gpu

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

// world is what the supervisor sees. Changes to it last.
type world struct{ observation }

// moment changes the world at a time, takes a step, and wants the state and the commands that follow.
type moment struct {
	seconds float64
	change  func(*world)
	want    string
}

func greets(id int, state model.NVMLState) func(*world) {
	return func(w *world) {
		w.children[id] = childStatus{hello: &Hello{State: state, Reason: string(state)}, gpus: make([]gpuSilence, 2)}
	}
}

func attaches(id int) func(*world) { return greets(id, model.NVMLAttached) }

func exits(id int, err error) func(*world) {
	return func(w *world) {
		status := w.children[id]
		status.exit = err
		w.children[id] = status
	}
}

// silent is about the first child.
func silent(gpus ...gpuSilence) func(*world) {
	return func(w *world) { w.children[1] = childStatus{hello: w.children[1].hello, gpus: gpus} }
}

func outdated(w *world) {
	status := w.children[1]
	status.outdated = true
	w.children[1] = status
}

func released(is bool) func(*world) { return func(w *world) { w.released = is } }
func driver(is bool) func(*world)   { return func(w *world) { w.driverLoaded = is } }
func unlisted(w *world)             { w.unlistedGPU = new(true) }

var (
	errExit        = errors.New("exit")
	stuck, lost    = gpuSilence{stuckFor: 9 * time.Second, silentFor: 9 * time.Second}, gpuSilence{lostFor: 9 * time.Second}
	startAndAttach = []moment{{0, nil, "starting start 1"}, {0.1, attaches(1), "attached adopt 1"}}
)

func afterAttaching(moments ...moment) []moment { return slices.Concat(startAndAttach, moments) }

func describeStep(s supervisor, todo commands) string {
	words := []string{string(s.state)}
	for _, id := range todo.stop {
		words = append(words, fmt.Sprint("stop ", id))
	}
	if todo.adopt != 0 {
		words = append(words, fmt.Sprint("adopt ", todo.adopt))
	}
	if todo.start != 0 {
		words = append(words, fmt.Sprint("start ", todo.start))
	}
	if s.restarts > 0 {
		words = append(words, fmt.Sprint("restarts=", s.restarts))
	}
	if !s.failingSince.IsZero() {
		words = append(words, fmt.Sprint("troubled=", s.failingSince.Sub(time.Unix(0, 0))))
	}
	return strings.Join(words, " ")
}

func TestSupervisor(t *testing.T) {
	for name, moments := range map[string][]moment{
		"a healthy child is left alone": afterAttaching(moment{1000, nil, "attached"}),
		"no child runs without a driver": {
			{0, driver(false), "no_driver"}, {1, driver(true), "starting start 1"}, {2, attaches(1), "attached adopt 1"}, {3, driver(false), "no_driver stop 1"},
		},
		"a release is complete only when the child is gone": afterAttaching(
			moment{1, released(true), "releasing stop 1"}, moment{2, nil, "releasing"}, moment{3, exits(1, errExit), "released"},
			moment{4, released(false), "starting start 2"},
		),
		"a crash loop backs off, and is one fault until a child is steady": afterAttaching(
			moment{1, exits(1, errExit), "failed stop 1 restarts=1 troubled=1s"}, moment{1.4, nil, "failed restarts=1 troubled=1s"},
			moment{1.5, nil, "failed start 2 restarts=1 troubled=1s"}, moment{2, exits(2, errExit), "failed stop 2 restarts=1 troubled=1s"},
			moment{2.9, nil, "failed restarts=1 troubled=1s"}, moment{3, nil, "failed start 3 restarts=1 troubled=1s"},
			moment{4, attaches(3), "attached adopt 3 restarts=1 troubled=1s"}, moment{9, nil, "attached restarts=1 troubled=1s"},
			moment{9.1, nil, "attached restarts=1"},
		),
		"a refusal gives its state": {{0, nil, "starting start 1"}, {1, greets(1, model.NVMLMismatch), "version_mismatch stop 1 troubled=1s"}},
		"a slow start is left to finish": {
			{0, nil, "starting start 1"}, {8, nil, "starting"}, {9, nil, "starting start 2"}, {18, nil, "starting stop 2"},
			{19, exits(2, errExit), "starting start 3"}, {20, attaches(1), "attached stop 3 adopt 1"},
		},
		"but not for ever": {{0, nil, "starting start 1"}, {120, nil, "starting start 2"}, {121, nil, "hung troubled=0s"}},
		"a call that never returns gets a new child, and the old one serves until then": afterAttaching(
			moment{30, silent(gpuSilence{stuckFor: 21 * time.Second}, gpuSilence{}), "attached start 2"}, moment{31, nil, "attached"},
			moment{32, attaches(2), "attached stop 1 adopt 2 restarts=1"},
		),
		"an upgraded library shows its mismatch": afterAttaching(
			moment{1, outdated, "attached start 2"}, moment{2, greets(2, model.NVMLMismatch), "version_mismatch stop 2 stop 1 restarts=1 troubled=2s"},
		),
		"a replacement that is denied replaces nothing": afterAttaching(
			moment{1, outdated, "attached start 2"}, moment{2, greets(2, model.NVMLDenied), "attached stop 2"},
		),
		"a pause is no silence": afterAttaching(
			moment{60, func(w *world) { silent(stuck, stuck)(w); w.awakeSince = w.now }, "attached"},
		),
		"a hang is replaced, but children that will not die do not pile up": afterAttaching(
			moment{10, silent(stuck, stuck), "hung stop 1 restarts=1 troubled=1s"}, moment{12, nil, "hung restarts=1 troubled=1s"},
			moment{13, nil, "hung start 2 restarts=1 troubled=1s"}, moment{100, nil, "hung restarts=1 troubled=1s"},
		),
		"one stuck GPU replaces nothing": afterAttaching(moment{10, silent(stuck, gpuSilence{}), "attached"}),
		"GPUs that are all lost are looked for again": afterAttaching(
			moment{10, silent(lost, lost), "starting stop 1 restarts=1"}, moment{11, exits(1, errExit), "starting start 2 restarts=1"},
		),
		"an unlisted GPU is looked for ever more rarely": afterAttaching(
			moment{4, unlisted, "attached"}, moment{6, unlisted, "starting stop 1 restarts=1"},
			moment{7, exits(1, errExit), "starting start 2 restarts=1"}, moment{8, attaches(2), "attached adopt 2 restarts=1"},
			moment{17, unlisted, "attached restarts=1"}, moment{19, nil, "attached restarts=1"}, moment{20, unlisted, "starting stop 2 restarts=2"},
		),
		"another check's lock is waited for": {
			{0, nil, "starting start 1"}, {0.1, exits(1, errEarlierChild), "starting"}, {0.4, nil, "starting start 2"}, {0.5, attaches(2), "attached adopt 2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, w := newSupervisor(time.Unix(0, 0), false), &world{observation{driverLoaded: true, children: map[int]childStatus{}}}
			for _, m := range moments {
				w.now, w.unlistedGPU = time.UnixMilli(int64(m.seconds*1000)), nil
				if m.change != nil {
					m.change(w)
				}
				children := slices.Clone(s.children)
				next, todo := s.step(w.observation)
				if !reflect.DeepEqual(s.children, children) {
					t.Fatal("the step changed the state that readers hold")
				}
				if got := describeStep(next, todo); got != m.want {
					t.Fatalf("at %g s: got %q, want %q", m.seconds, got, m.want)
				}
				s = next
			}
		})
	}
}
