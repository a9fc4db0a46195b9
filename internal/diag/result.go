package diag

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/sys/text"
)

// Result is the JSON of diag.
type Result struct {
	Version int `json:"version"`
	model.DiagRun
	// GPUs are those that were chosen for load.
	GPUs  []load.GPU `json:"gpus,omitempty"`
	Pairs []Pair     `json:"pairs,omitempty"`

	// Whole is set if every test of a level under load was asked for, on every GPU. Only such a run can prove a node after a failed repair.
	Whole bool `json:"-"`
	// ForRepair is set if a repair that is under way has started the run.
	ForRepair bool `json:"-"`

	advice []string
	// settles is the id of the failed repair that the run has ended.
	settles uint64
}

// Pair is a measurement from one GPU or port to another.
type Pair struct {
	Test   string           `json:"test"`
	From   string           `json:"from"`
	To     string           `json:"to"`
	Status model.TestStatus `json:"status"`
	Reason string           `json:"reason"`
	Value  *float64         `json:"value,omitempty"`
	Unit   string           `json:"unit,omitempty"`
}

// NewResult starts a run.
func NewResult(level int) *Result {
	return &Result{Version: 1, DiagRun: model.DiagRun{Level: level, Start: time.Now().UTC(), Errors: []string{}}}
}

// AddError skips nil, and one that it has.
func (r *Result) AddError(err error) {
	if err != nil && !slices.Contains(r.Errors, text.Printable(err.Error())) {
		r.Errors = append(r.Errors, text.Printable(err.Error()))
		if r.Status != "" && r.Status != model.StatusCritical {
			r.Status = model.StatusUnknown
		}
	}
}

func (r *Result) addNotChecked(what string) {
	if what = text.Printable(what); !slices.Contains(r.NotChecked, what) {
		r.NotChecked = append(r.NotChecked, what)
	}
}

// downgradeSlowPairs makes a warning of each pair that failed a test for its speed alone, which is each that failed and has a value.
func (r *Result) downgradeSlowPairs(t test, caveat string) {
	for i, p := range r.Pairs {
		if p.Test == t.name && p.Status == model.TestFailed && p.Value != nil {
			r.Pairs[i].Status, r.Pairs[i].Reason = model.TestWarned, p.Reason+", but "+caveat
		}
	}
}

func (r *Result) addPairs(t test, pairs []pair) {
	for _, p := range pairs {
		entry := Pair{Test: t.name, From: p.from, To: p.to, Status: p.status, Reason: text.Printable(p.reason)}
		if p.value > 0 {
			entry.Value, entry.Unit = &p.value, t.unit
		}
		r.Pairs = append(r.Pairs, entry)
	}
}

// Request hands the result to the history.
func (r *Result) Request() model.Request {
	return model.Request{Command: model.Diag, At: r.End, BootID: r.BootID, Diag: new(r.DiagRun), SettlesRepair: r.settles}
}

// Conclude adds the checks as of after the load, and gives the verdict. If the result will be saved, the checks already take it into account.
func (r *Result) Conclude(e *monitor.Evaluation, kept bool) {
	r.End, r.Host, r.BootID = time.Now().UTC(), e.Host.Name, e.Host.BootID
	options := e.Options
	if kept {
		options.Requests = append(slices.Clone(options.Requests), r.Request())
	}
	// Those findings wait for this very run.
	failedRepair, gaveUp := e.Health.Work.GaveUp(e.Health.History)
	if gaveUp = gaveUp && r.Whole && kept; gaveUp || r.ForRepair {
		options.Work.Repairs = model.Repairs{}
	}
	checked, memory := health.Evaluate(checks.All, e.Snapshot, e.MemoryBefore, options)
	var rows []model.DiagTest
	for _, check := range checks.All {
		rows = append(rows, checkRows(check.Name, checked, memory.Boot.Held, options.Checks[check.Name] == health.Ignore)...)
	}
	r.Tests = append(rows, r.Tests...)
	for _, f := range checked.Findings {
		if advice := text.Printable(f.Check + ": " + f.Advice); f.Severity != model.Advice && !slices.Contains(r.advice, advice) {
			r.advice = append(r.advice, advice)
		}
	}
	switch {
	case r.Count(model.TestFailed) > 0:
		r.Status = model.StatusCritical
	case len(r.Errors) > 0:
		r.Status = model.StatusUnknown
	case r.Count(model.TestWarned) > 0:
		r.Status = model.StatusWarning
	default:
		r.Status = checked.Status
	}
	if gaveUp && r.ProvesFit() {
		r.settles = failedRepair.ID
	}
}

// ProvesFit allows for a warning that the load did not bring out, such as that of a fan.
func (r *Result) ProvesFit() bool {
	return r.Status == model.StatusOK || r.Status == model.StatusWarning && !slices.ContainsFunc(r.Tests, func(t model.DiagTest) bool {
		return t.UnderLoad() && t.Status == model.TestWarned
	})
}

var statusOfSeverity = map[model.Severity]model.TestStatus{model.Critical: model.TestFailed, model.Warning: model.TestWarned, model.Advice: model.TestPassed}

// checkRows has one for each finding and each unknown, or else one that says that the check passed.
func checkRows(check string, result *model.Result, held []health.HeldFinding, ignored bool) (rows []model.DiagTest) {
	add := func(device model.Device, status model.TestStatus, reason string) {
		rows = append(rows, model.DiagTest{Test: check, Level: 1, Device: device, Status: status, Reason: reason})
	}
	if ignored {
		add(model.WholeNode, model.TestSkipped, "the configuration ignores it")
		return rows
	}
	for _, f := range result.Findings {
		if f.Check == check {
			add(f.Device, statusOfSeverity[f.Severity], string(f.Severity)+": "+f.Evidence)
		}
	}
	for _, f := range held {
		if f.Check == check && f.Hidden {
			add(f.Device, model.TestSkipped, "follows from another finding: "+f.Evidence)
		}
	}
	for _, u := range result.Unknown {
		if u.Check == check {
			add(model.WholeNode, model.TestSkipped, "unknown: "+string(u.Reason))
		}
	}
	if len(rows) == 0 {
		add(model.WholeNode, model.TestPassed, "")
	}
	return rows
}
