package nvml

import (
	"context"
	"maps"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

// allLocksTimeout leaves the rest of a reading's time for its answer.
const allLocksTimeout = 700 * time.Millisecond

// allLocksValues come from the calls for which the driver locks every GPU.
type allLocksValues struct {
	query          *query
	recoveryAction *int
	links          []model.NVLink
}

// readUnderAllLocks asks from another goroutine, so that waiting for a GPU that hangs costs this one only these values.
func (d *device) readUnderAllLocks(q *query, v *model.GPUValues) {
	ctx, cancel := context.WithDeadline(context.Background(), q.deadline)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, allLocksTimeout-d.allLocks.StuckFor())
	defer cancel()
	links := d.allLinks()
	values, err := d.allLocks.Do(ctx, func() (allLocksValues, error) {
		// Such a call keeps the locks that it has while it waits for the next, and so would spread one GPU's hang to others.
		d.lib.outstanding.await()
		own := allLocksValues{query: d.lib.newQuery()}
		own.query.about(model.TopicRecovery, func() {
			if action, ok := own.query.fields(d.handle, nvml.FI_DEV_GET_GPU_RECOVERY_ACTION)[nvml.FI_DEV_GET_GPU_RECOVERY_ACTION]; ok {
				own.recoveryAction = new(int(action))
			}
		})
		own.query.about(model.TopicNVLink, func() { own.links = d.readLinkStates(own.query, links) })
		return own, nil
	})
	if err != nil {
		q.failedTopics[model.TopicRecovery], q.failedTopics[model.TopicNVLink] = model.NoAnswer, model.NoAnswer
		return
	}
	v.RecoveryAction, v.NVLink.Links = values.recoveryAction, values.links
	maps.Copy(q.problems, values.query.problems)
	maps.Copy(q.failedTopics, values.query.failedTopics)
	q.lost, q.resetRequired = q.lost || values.query.lost, q.resetRequired || values.query.resetRequired
}
