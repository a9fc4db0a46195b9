package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

const (
	mountInterval = 30 * time.Second
	// mountTimeout is where node_exporter calls a mount stuck.
	mountTimeout = 5 * time.Second
	automount    = "autofs"
)

func (s *Source) pollMount(ctx context.Context, path string) *inflight.Poll[model.Mount] {
	return inflight.Every(ctx, mountInterval, model.Mount{Path: path, Failure: notYetRun}, func(publish func(model.Mount)) {
		kind, err := typeOfMount(s.Procfs, path)
		m := model.Mount{Path: path, Type: kind, Failure: model.ProblemOf(err)}
		// To touch an automount would mount it.
		if err != nil || kind == "" || kind == automount {
			publish(m)
			return
		}
		overdue := func() { publish(model.Mount{Path: path, Type: kind, Hung: true}) }
		o, inTime := runChild(ctx, mountTimeout, overdue, measureTask, filepath.Join(s.Rootfs, path))
		if json.Unmarshal([]byte(o.stdout), &m) != nil {
			m.Failure = model.ProblemOf(errors.Join(fmt.Errorf("measuring it failed: %s", o.stderr), o.err))
		}
		if m.Path = path; inTime && ctx.Err() == nil {
			publish(m)
		}
	})
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// typeOfMount goes by the first process's mounts, since the service and a pod have their own. That read never hangs.
func typeOfMount(proc, path string) (kind string, err error) {
	fs, err := procfs.NewFS(proc)
	if err != nil {
		return "", err
	}
	mounts, err := fs.GetProcMounts(1)
	for _, m := range mounts {
		if at := mountEscapes.Replace(m.MountPoint); at == path || kind == "" && m.FSType == automount && strings.HasPrefix(path, at+"/") {
			kind = m.FSType
		}
	}
	return kind, err
}
