package owners

import (
	"regexp"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/sysfs"
)

// podCgroup has a pod's UID, as the cgroupfs and systemd drivers spell it. A static pod's has no dashes.
var podCgroup = regexp.MustCompile(`[/-]pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){4}[0-9a-f]{8})(?:\.slice)?/`)

// podUID is empty for a pod of a cluster that runs inside a container, as kind's does: that has another kubelet.
func (p process) podUID() string {
	for line := range strings.Lines(p.cgroups) {
		if at := podCgroup.FindStringSubmatchIndex(line); at != nil && !strings.Contains(line[:at[0]], "docker") && !strings.Contains(line[:at[0]], "libpod") {
			return strings.ReplaceAll(line[at[2]:at[3]], "_", "-")
		}
	}
	return ""
}

type podName struct{ namespace, name string }

// podLogs names pods by UID, which the pod-resources API leaves out.
type podLogs map[string]podName

// readPodLogs lists the kubelet's directories NAMESPACE_NAME_UID. It is empty if that may not be done.
func readPodLogs(dir string) podLogs {
	logs := podLogs{}
	names, _ := sysfs.Names(dir)
	for _, name := range names {
		if parts := strings.Split(name, "_"); len(parts) == 3 {
			logs[parts[2]] = podName{parts[0], parts[1]}
		}
	}
	return logs
}

// synced reports whether the kubelet lists a pod of the API server's. After a restart, it has only static ones until it reaches that.
func (l podLogs) synced(list podList) bool {
	for uid, name := range l {
		if list.pods[name] && strings.Contains(uid, "-") {
			return true
		}
	}
	return false
}

// cover reports whether each pod that the kubelet lists has its directory, so that one without any has been cleaned up.
func (l podLogs) cover(list podList) bool {
	covered := map[podName]bool{}
	for _, name := range l {
		if list.pods[name] {
			covered[name] = true
		}
	}
	return len(covered) == len(list.pods)
}

// knownPod is what is remembered of a UID. Its name outlives both the kubelet's claim and the directory.
type knownPod struct {
	podName
	// guessed is set if the name is only that of the one pod that had the GPU when the UID was first seen.
	guessed bool
	// listedBy is the start of the kubelet that last listed it.
	listedBy time.Time
	seen     time.Time
}

// fate says whether a pod has ended. A pod without a claim on its GPU has not: a privileged one needs none.
func (k knownPod) fate(list podList, logs podLogs) fate {
	switch {
	case list.pods == nil:
		return unknownFate
	case list.pods[k.podName]:
		return running
	case k.name != "" && (k.listedBy.Equal(list.started) || logs.synced(list)), logs.synced(list) && logs.cover(list):
		return ended
	default:
		return unknownFate
	}
}
