package verdict

import (
	"slices"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

func TestDecide(t *testing.T) {
	boot := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	finding := func(check string, severity model.Severity) Finding {
		return Finding{Check: check, Severity: severity, Category: categoryOf(check), Device: model.ParseDevice("d"), Action: "a", Part: "GPU 3"}
	}
	noDriver, lost, narrow := finding("gpu_driver_missing", model.Critical), finding("gpu_off_bus", model.Critical), finding("pcie_link_degraded", model.Warning)
	released, denied := []Unchecked{{Unknown: model.Unknown{Check: "gpu_unresponsive", Reason: model.Released}}}, []Unchecked{{Unknown: model.Unknown{Check: "acs_redirect", Reason: model.NoPrivilege, Minor: true}}}
	withoutLog := []Unchecked{{Unknown: model.Unknown{Check: "xid", Reason: model.NoPrivilege}}}
	for name, c := range map[string]struct {
		verdict  Verdict
		uptime   time.Duration
		on       model.Severity
		category []health.Category
		want     string
	}{
		"booting":                     {Verdict{Findings: []Finding{noDriver}}, time.Minute, model.Critical, nil, "unknown UNKNOWN: " + stillBooting + "gpu_driver_missing d (a)"},
		"booted":                      {Verdict{Findings: []Finding{noDriver, narrow}}, time.Hour, model.Critical, nil, "unhealthy CRITICAL: gpu_driver_missing d (a); GPU 3"},
		"a clock that is behind":      {Verdict{Findings: []Finding{noDriver}}, -time.Hour, model.Critical, nil, "unhealthy CRITICAL: gpu_driver_missing d (a); GPU 3"},
		"a lost GPU does not wait":    {Verdict{Findings: []Finding{noDriver, lost}}, time.Minute, model.Critical, nil, "unhealthy CRITICAL: gpu_off_bus d (a); GPU 3"},
		"a warning":                   {Verdict{Findings: []Finding{narrow}, Unknown: denied}, time.Hour, model.Critical, nil, "healthy "},
		"a warning that counts":       {Verdict{Findings: []Finding{lost, narrow}}, time.Hour, model.Warning, nil, "unhealthy CRITICAL: gpu_off_bus d (a) and 1 more; GPU 3"},
		"a warning hides no unknown":  {Verdict{Findings: []Finding{narrow}, Unknown: released}, time.Hour, model.Critical, nil, "unknown "},
		"no right to read the log":    {Verdict{Unknown: withoutLog}, time.Hour, model.Critical, nil, "unknown "},
		"another category's troubles": {Verdict{Findings: []Finding{lost}, Unknown: released}, time.Hour, model.Critical, []health.Category{health.Port}, "healthy "},
	} {
		c.verdict.BootTime, c.verdict.Time = boot, boot.Add(c.uptime)
		d := c.verdict.Decide(Policy{c.on, model.BootWait}, c.category...)
		if got := string(d.State) + " " + d.Reason(); got != c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestACheckOfANewerReleaseIsJudgedByTheVerdictAlone(t *testing.T) {
	unchecked := Verdict{Status: model.StatusUnknown, Unknown: []Unchecked{{Unknown: model.Unknown{Check: "new"}, Category: health.Port}}}
	faulty := Verdict{Status: model.StatusCritical, Findings: []Finding{{Check: "new", Severity: model.Critical, Category: "new"}}}
	policy := Policy{UnhealthyOn: model.Critical}
	got := []State{unchecked.Decide(policy, health.Port).State, unchecked.Decide(policy, health.Driver).State, faulty.Decide(policy, health.Hardware).State}
	if !slices.Equal(got, []State{Unknown, Healthy, Unhealthy}) || !slices.Contains(faulty.checkNames(), "new") {
		t.Errorf("got %v", got)
	}
}
