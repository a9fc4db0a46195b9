package monitor

import (
	"context"
	"errors"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
)

type savedMinute struct {
	id uint64
	model.LastMinute
	err error
}

// SavedMinute reads an incident's last minute, which is empty if it has none. A disk that hangs holds one thread, however many ask.
func (m *Monitor) SavedMinute(ctx context.Context, id uint64) (model.LastMinute, error) {
	// In the last two cases the files are named after the ids of another history.
	switch {
	case m.config.StateDir == "":
		return model.LastMinute{}, errors.New("the exporter runs without a state directory")
	case m.lockedOut.Load():
		return model.LastMinute{}, state.ErrLocked
	case m.remembered.Load().memory.History.Failure != nil:
		return model.LastMinute{}, errors.New("the history file is unusable")
	}
	for {
		saved, err := m.savedMinutes.Do(ctx, func() (savedMinute, error) {
			minutes, err := state.LoadLastMinutes(m.config.StateDir, []model.Incident{{ID: id}})
			return savedMinute{id, minutes[id], err}, nil
		})
		if err != nil {
			return model.LastMinute{}, err
		}
		// The read under way may have been for another incident.
		if saved.id == id {
			return saved.LastMinute, saved.err
		}
	}
}
