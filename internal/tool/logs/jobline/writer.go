package jobline

import (
	"cmp"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Unknown stands for a number that a line does not give.
const Unknown = -1

// Writer is what a line says of the process that it is about. It is comparable.
type Writer struct {
	// Pod and Address stand for a host where no line gives its name.
	Host, Pod, Address string
	// Task is Slurm's or MPI's number of a process, which under torchrun is a whole node.
	Task, Rank, LocalRank int
}

// Nobody is the writer of a line that names none.
var Nobody = Writer{Task: Unknown, Rank: Unknown, LocalRank: Unknown}

const (
	hostName = `[A-Za-z0-9][\w.-]*`
	number   = `\d{1,7}`
	clock    = `\d\d:\d\d:\d\d[.,\d]*(?:Z|[-+]\d\d:?\d\d)?`
)

// prefix is one of those that launchers put before a line. They nest, as in "1: [default0]:[rank8]:".
var prefix = regexp.MustCompile(`^(?:` + strings.Join([]string{
	` *(?P<task>` + number + `):(?: |$)`, // srun --label
	`\[?rank ?(?P<rank>` + number + `)\]?: ?`,
	`\[(?:default|trainer|worker)(?P<local>` + number + `)\]:`,           // torchrun --tee
	`\[\d+,(?P<task>` + number + `)\]<std(?:out|err)>:`,                  // mpirun --tag-output
	`\[(?P<task>` + number + `)\] `,                                      // MPICH
	`\([^()]*pid=\d+(?:, ip=(?P<address>[\w.:]+))?\) `,                   // Ray and vLLM
	`\[pod/(?P<pod>` + hostName + `)/[\w.-]+\] `,                         // kubectl logs --prefix
	`\[?\d{4}-\d\d-\d\d[T ]` + clock + `\]?:? (?:std(?:out|err) [FP] )?`, // a time, as from a container runtime
	`slurmstepd-(?P<host>` + hostName + `): `,
	`\[(?P<host>` + hostName + `):\d+ *(?::\d+:\d+)?\] `,               // UCX and Open MPI
	`(?P<label>[a-z0-9][a-z0-9.-]*\d[a-z0-9.-]*|[a-z]\d[a-z0-9.-]*): `, // pdsh, which DeepSpeed uses
}, "|") + `)`)

// notAHost has the programs and the files whose names look like a host's.
var notAHost = regexp.MustCompile(`^(python|mlx|step|iter|epoch|fp|bf|urllib|h5py|boto)\d|\.(py|cc|cpp|c|h|sh)$`)

// cutPrefixes returns what the prefixes say, and the rest of the line.
func cutPrefixes(line string) (Writer, string) {
	w := Nobody
	for range 8 { // which is more than ever nest
		match := prefix.FindStringSubmatch(line)
		if match == nil {
			break
		}
		w.take(prefix, match)
		line = line[len(match[0]):]
	}
	return w, line
}

// takeFrom takes what the named groups of an expression say, and reports whether it matches.
func (w *Writer) takeFrom(expression *regexp.Regexp, s string) bool {
	match := expression.FindStringSubmatch(s)
	w.take(expression, match)
	return match != nil
}

func (w *Writer) take(expression *regexp.Regexp, match []string) {
	for i, value := range match {
		n, _ := strconv.Atoi(value)
		switch name := expression.SubexpNames()[i]; {
		case value == "", name == "label" && notAHost.MatchString(value):
		case name == "task":
			w.Task = n
		case name == "rank":
			w.Rank = n
		case name == "local":
			w.LocalRank = n
		case name == "pod":
			w.Pod = keep(value)
		case name == "address", name == "label" && isAddress(value):
			w.Address = keep(value)
		case name == "host", name == "label":
			w.Host = ShortHost(value)
		}
	}
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// ShortHost drops the domain, since programs name one host with and without it.
func ShortHost(name string) string {
	if short, _, _ := strings.Cut(name, "."); !isAddress(name) {
		name = cmp.Or(short, name)
	}
	return keep(name)
}

// keep copies a name, which would otherwise keep its whole line alive.
func keep(name string) string {
	const maxBytes = 253 // DNS's limit
	return strings.Clone(name[:min(len(name), maxBytes)])
}
