package slurm

import (
	"testing"
	"time"
)

func TestAJobIsTakenFromWhatSlurmPrints(t *testing.T) {
	const shown = "JobId=8 ArrayJobId=7 ArrayTaskId=1 JobName=NodeList=evil\n   JobState=FAILED Reason=None\n   StartTime=100 EndTime=200 Deadline=N/A\n" +
		"   ReqNodeList=(null) ExcNodeList=x\n   NodeList=gpu[1-2]\n\nJobId=7 ArrayJobId=7 JobName=a\n   JobState=PENDING\n   StartTime=Unknown EndTime=Unknown\n   NodeList=(null)\n"
	want := Job{"8", "FAILED", "gpu[1-2]", time.Unix(100, 0), time.Unix(200, 0)}
	if got := parseShownJob(shown, "7_1"); got != want {
		t.Errorf("got %+v", got)
	}
	if got := parseShownJob(shown, "7"); got.ID != "7" || got.Nodes != "" {
		t.Errorf("got %+v", got)
	}
	want.State = "CANCELLED"
	if got := parseAccountedJob("8|REQUEUED|10|20|gpu9|7_1\n8|CANCELLED by 0|100|200|gpu[1-2]|7_1\n8|PENDING|Unknown|Unknown|None assigned|7_1\n", "7_1"); got != want {
		t.Errorf("got %+v", got)
	}
}
