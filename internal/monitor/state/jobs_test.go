package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
)

func everyJob(model.JobRecord) bool { return true }

// jobsEvery makes records that are a step apart, each in two versions.
func jobsEvery(step time.Duration, count int) (records []model.JobRecord) {
	for i := range count {
		at := time.Unix(1e9, 0).Add(time.Duration(i) * step)
		r := model.JobRecord{Owner: model.Owner{Job: fmt.Sprint(i)}, Start: at, Last: at}
		records = append(records, r, r)
		records[len(records)-1].End = at
	}
	return records
}

func TestWhatIsKeptOfJobs(t *testing.T) {
	stepped := jobsEvery(time.Hour, 100)
	stepped[199].Last = stepped[199].Last.AddDate(10, 0, 0)
	for name, c := range map[string]struct {
		records []model.JobRecord
		want    int
	}{
		"a few": {jobsEvery(time.Hour, 5), 5}, "30 days, and one to spare": {jobsEvery(time.Hour, 24*40), 24*31 + 1},
		"too many": {jobsEvery(time.Second, MaxJobs+5), MaxJobs}, "a step of the clock": {stepped, 100},
	} {
		dir := t.TempDir()
		harness.Check(t, AppendJobs(dir, c.records))
		harness.Check(t, CompactJobs(dir))
		kept := harness.Must(LoadJobs(dir, "", everyJob))(t)
		if len(kept) != c.want || kept[0].End.IsZero() || kept[len(kept)-1].Job != c.records[len(c.records)-1].Job {
			t.Errorf("%s: %d are kept, from %+v on", name, len(kept), kept[0])
		}
	}
}

func TestALineThatCannotBeReadCostsOnlyItsOwnJob(t *testing.T) {
	dir := t.TempDir()
	harness.Check(t, os.WriteFile(filepath.Join(dir, jobsName), []byte(`{"version":2,"job":"77","start":7}`+"\n"+`{"version":1,"job":"88","st`), 0o644))
	harness.Check(t, AppendJobs(dir, jobsEvery(time.Hour, 9)))
	harness.Check(t, CompactJobs(dir))
	for id, readable := range map[string]bool{"77": false, "88": false, "8": true, "7": true} {
		if records, err := LoadJobs(dir, id, func(r model.JobRecord) bool { return r.Job == id }); (err == nil) != readable || (len(records) == 1) != readable {
			t.Errorf("job %s: %+v, %v", id, records, err)
		}
	}
}

func TestVersion1OfTheJobsOpensWhole(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	sample := harness.Must(os.ReadFile("../../../fixtures/jobs/version-1.jsonl"))(t)
	harness.Check(t, os.WriteFile(filepath.Join(from, jobsName), sample, 0o644))
	harness.Check(t, AppendJobs(to, harness.Must(LoadJobs(from, "", everyJob))(t)))
	if again := harness.Must(os.ReadFile(filepath.Join(to, jobsName)))(t); string(again[1:])+"\n" != string(sample) {
		t.Errorf("it is written again as\n%s", again)
	}
}

func FuzzJobs(f *testing.F) {
	f.Add(harness.Must(os.ReadFile("../../../fixtures/jobs/version-1.jsonl"))(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		dir := t.TempDir()
		harness.Check(t, os.WriteFile(filepath.Join(dir, jobsName), content, 0o644))
		before, _ := LoadJobs(dir, "", everyJob)
		_ = CompactJobs(dir)
		if after, _ := LoadJobs(dir, "", everyJob); len(after) > len(before) {
			t.Errorf("%d records became %d", len(before), len(after))
		}
	})
}
