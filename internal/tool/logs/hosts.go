package logs

import (
	"strings"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// MaxHosts bounds the hosts of one file.
	MaxHosts = 10_000
	// hostRule stands above and below a host's name in the output of dshbak and clush -b.
	hostRule = "---------------"
)

// origin is a host in a file.
type origin struct {
	// host is empty where the lines name none.
	host, file string
	// isJob is set for a job's lines that name no host, which may be those of any.
	isJob bool
	// pastLimit is set for all the hosts after MaxHosts.
	pastLimit bool
}

// host is what is remembered of one while its file is read.
type host struct {
	origin   *origin
	parser   kernlog.Parser
	symptoms symptoms
}

// fileHosts keeps the hosts of a file apart, since their lines interleave.
type fileHosts struct {
	file   string
	all    []*host
	byName map[string]*host
	// unnamed takes the lines that name no host.
	unnamed, pastLimit *host
	job                *origin

	// afterRule and heading follow the three lines that name a host for those below.
	afterRule bool
	heading   string
}

func newFileHosts(file string) fileHosts {
	f := fileHosts{file: file, byName: map[string]*host{}, job: &origin{file: file, isJob: true}}
	f.pastLimit = &host{origin: &origin{file: file, pastLimit: true}}
	f.all = []*host{f.pastLimit}
	f.unnamed = f.add("")
	return f
}

func (f *fileHosts) add(name string) *host {
	if len(f.byName) >= MaxHosts || len(f.all) >= 2*MaxHosts {
		return f.pastLimit
	}
	h := &host{origin: &origin{host: hostLabel(name), file: f.file}}
	if f.all = append(f.all, h); name != "" {
		f.byName[strings.Clone(name)] = h
	}
	return h
}

func hostLabel(name string) string {
	return text.Printable(strings.Clone(text.Shorten(name, maxHostBytes)))
}

// named takes all of a bug report for one host, whose sections may name it in several ways or not at all.
func (f *fileHosts) named(name string, inReport bool) *host {
	switch h := f.byName[name]; {
	case inReport:
		if o := f.unnamed.origin; name != "" && (o.host == "" || o.host == "localhost") {
			o.host = hostLabel(name)
		}
		return f.unnamed
	case name == "":
		return f.unnamed
	case h == nil:
		return f.add(name)
	default:
		return h
	}
}

// startReport allows for a file into which several bug reports were joined.
func (f *fileHosts) startReport() {
	if f.unnamed.origin.host != "" {
		f.unnamed = f.add("")
	}
}

// takeHeading reports whether the line is a rule.
func (f *fileHosts) takeHeading(raw string) bool {
	isRule := strings.HasPrefix(raw, hostRule) && strings.Trim(raw, "-") == "" && len(raw) <= len(hostRule)+1
	if isRule && f.heading != "" {
		f.unnamed = f.named(f.heading, false)
	}
	wasHeading := f.heading != ""
	f.heading = ""
	// Hosts with the same output share a heading: "gpu[1-4] (4)".
	if name, _, _ := strings.Cut(raw, " ("); f.afterRule && !isRule && !strings.Contains(name, " ") && isLabelHost(strings.Split(name, "[")[0]) {
		f.heading = name
	}
	f.afterRule = isRule && !wasHeading
	return isRule
}

// nameTheOnlyHost gives the lines that name no host to the one that all others name.
func (f *fileHosts) nameTheOnlyHost() {
	if len(f.byName) == 1 && f.unnamed.origin.host == "" {
		for _, h := range f.byName {
			f.unnamed.origin.host = h.origin.host
		}
	}
}
