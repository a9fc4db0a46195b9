package nodes

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/textfile"
)

const maxFileMebibytes = 8

var (
	// notANode has comments, the options of MPI's host files, and the marks of a list in YAML or Markdown.
	notANode = regexp.MustCompile("#.*|\\s\\w+=\\S*|^\\s*(?:[-*] |```.*|---\\s*$)|[\"';\x1a]")
	heading  = regexp.MustCompile(`(?i)^(?:host|node|target|instance)?_?(?:s|names?|list)?:?$`)
)

// FromFile takes a host list on each line.
func (d Defaults) FromFile(r io.Reader) ([]Node, error) {
	plain, err := textfile.Open(r)
	if err != nil {
		return nil, err
	}
	content, err := jsonfile.ReadAtMost(plain, maxFileMebibytes)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	var names []string
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.StripFormatting(content)))
	for i, line := range strings.Split(lines, "\n") {
		more, err := d.namesIn(line, len(names) == 0)
		if names = append(names, more...); err == nil && len(names) > Max {
			err = errTooMany
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return d.fromNames(names)
}

func (d Defaults) namesIn(line string, mayBeHeading bool) ([]string, error) {
	names, err := Expand(notANode.ReplaceAllString(line, " "))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch _, err := d.At(name, name); {
		case mayBeHeading && heading.MatchString(name) && len(names) == 1:
			return nil, nil
		case mayBeHeading && heading.MatchString(name):
			return nil, errors.New("this looks like the heading of a table; keep only the column of the nodes")
		case heading.MatchString(name):
			return nil, errors.New("this looks like a heading; remove it and the lines above it, or start them with #")
		case err != nil:
			return nil, err
		}
	}
	return names, nil
}
