package jobs

import (
	"regexp"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
)

// MaxIDBytes is more than a namespace and a pod's name have together.
const MaxIDBytes = 512

// Query names a job.
type Query struct {
	// ID is a batch job's, or "[NAMESPACE/]NAME" of a pod or of the JobSet or PyTorchJob that made it.
	ID string
	// Since leaves out the stays that ended before it, such as those of a requeued job's earlier runs.
	Since time.Time
	// Until is set if the scheduler says that the job was on this node from Since until then.
	Until time.Time
}

// podSuffix is what controllers add to a job's name: "-workers-0-3-x7k2p" for a JobSet, "-worker-3" for a PyTorchJob or an MPIJob, and "-3-x7k2p" for an indexed Job.
var podSuffix = regexp.MustCompile(`^(?:(?:-[a-z0-9]+)?(?:-\d+){2}-[a-z0-9]{5}|-(?:master|worker|launcher|chief|ps)-\d+|-(?:\d+|launcher)-[a-z0-9]{5})$`)

// Name is the part of the ID that every matching record has in it.
func (q Query) Name() string { return q.ID[strings.LastIndexByte(q.ID, '/')+1:] }

// Matches reports whether a record is one of the job's.
func (q Query) Matches(r model.JobRecord) bool {
	if r.Last.Before(q.Since) {
		return false
	}
	if r.Job != "" {
		return r.Job == q.ID
	}
	suffix, named := strings.CutPrefix(r.Pod, q.Name())
	return named && (q.ID == q.Name() || q.ID == r.Namespace+"/"+q.Name()) && (suffix == "" || podSuffix.MatchString(suffix))
}
