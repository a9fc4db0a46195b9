package logs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxHostBytes is DNS's limit.
const maxHostBytes = 253

func isHostName(word string) bool {
	return len(word) <= maxHostBytes && strings.Trim(word, "-.") != "" && !isNumber(word) && !slices.ContainsFunc([]byte(word), func(c byte) bool { return !isWordByte(c) })
}

var commonLabels = []string{"message", "msg", "log", "line", "data", "dmesg", "output", "error", "err", "warning", "warn", "info", "stdout", "stderr"}

// isLabelHost tells a host's name before a colon from the words that stand there too, such as "RuntimeError".
func isLabelHost(word string) bool {
	return isHostName(word) && !slices.Contains(commonLabels, word) && (strings.ToLower(word) == word || strings.ContainsAny(word, "0123456789"))
}

// isNCCLProcess takes "HOST:PID:TID".
func isNCCLProcess(word string) bool {
	host, ids, _ := strings.Cut(word, ":")
	pid, tid, _ := strings.Cut(ids, ":")
	return isNumber(pid) && isNumber(tid) && isHostName(host) && !strings.HasPrefix(word[max(0, findTimeOfDay(word)-1):], "T")
}

var hostKeys = []string{"host", "hostname", "node", "nodename", "node_name", "computer"}

func isHostKey(key string) bool {
	return slices.Contains(hostKeys, strings.ToLower(strings.TrimLeft(key, "_")))
}

var (
	// rotation is what logrotate and gzip add to a name.
	rotation = regexp.MustCompile(`(\.(log|txt)\.\d+|(dmesg|messages|syslog)\.\d+|-\d{8})?(\.gz)?$`)
	// logWords say what a file holds, and not whose it is.
	logWords = regexp.MustCompile(`(^|[-_./])(nvidia-bug-report|fabricmanager|dmesg|kmsg|kern|kernel|messages|syslog|journal|journalctl|var|logs?|txt|out|json)($|[-_./])`)
)

// hostFromPath is what a path says beyond what kind of log it is: "gpu7" for "gpu7/var/log/kern.log.1" or "dmesg-gpu7.txt".
func hostFromPath(path string) string {
	path = rotation.ReplaceAllString(path, "")
	for logWords.MatchString(path) {
		path = logWords.ReplaceAllString(path, "$1")
	}
	return strings.Trim(path, "-_./")
}

// hostsFromPaths names the hosts of several files, for the lines that name none. What all paths start with is left out.
func hostsFromPaths(paths []string) map[string]string {
	hosts := map[string]string{}
	if len(paths) < 2 {
		return hosts
	}
	shared, _ := filepath.Split(paths[0])
	for _, path := range paths {
		for !strings.HasPrefix(path, shared) {
			shared, _ = filepath.Split(strings.TrimSuffix(shared, "/"))
		}
	}
	for _, path := range paths {
		hosts[path] = hostFromPath(path[len(shared):])
	}
	return hosts
}

// unameHost takes "uname: Linux HOST ..." from the head of a bug report.
func unameHost(raw string) string {
	rest, found := strings.CutPrefix(raw, "uname: Linux ")
	if host, _, _ := strings.Cut(rest, " "); found && isHostName(host) {
		return host
	}
	return ""
}
