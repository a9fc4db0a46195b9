// Package config reads a site's configuration file.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/textfile"
)

const (
	// Version is that of the format. Every earlier one must stay readable.
	Version      = 1
	maxMebibytes = 1
)

// file is the format. Its values check themselves, since only then is their line known.
type file struct {
	Version version         `yaml:"version"`
	Checks  checkSeverities `yaml:"checks"`
	Xids    xids            `yaml:"xids"`
	Accept  []acceptance    `yaml:"accept"`
	Expect  expect          `yaml:"expect"`
	Kinds   []kind          `yaml:"kinds"`
	Scripts []script        `yaml:"scripts"`
	Repeats repeats         `yaml:"repeats"`
	Diag    diag            `yaml:"diag"`
}

type repeats struct {
	Count  repeatCount `yaml:"count"`
	Within window      `yaml:"within"`
}

// Load returns the options that a file gives. An error names the file and the line.
func Load(path string) (health.Options, error) {
	in, err := os.Open(path)
	if err != nil {
		return health.Options{}, err
	}
	defer func() { _ = in.Close() }()
	content, err := jsonfile.ReadAtMost(in, maxMebibytes)
	if err != nil {
		return health.Options{}, fmt.Errorf("%s %w", path, err)
	}
	options, err := Parse(content)
	if err != nil {
		return health.Options{}, fmt.Errorf("%s: %w", path, err)
	}
	if info, err := in.Stat(); len(options.Scripts) > 0 && err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o002 != 0 {
		return health.Options{}, fmt.Errorf("%s names scripts, and anyone can write to it", path)
	}
	return options, nil
}

// Parse is Load for a file's content.
func Parse(content []byte) (health.Options, error) {
	content, err := io.ReadAll(textfile.Decode(bytes.NewReader(content)))
	if err != nil {
		return health.Options{}, err
	}
	content = textfile.StripFormatting(content)
	// A newer format's keys must not be what is complained of.
	var header struct{ Version version }
	if err := yaml.Unmarshal(content, &header); err != nil {
		return health.Options{}, reword(err)
	}
	var f file
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return health.Options{}, reword(err)
	}
	for {
		var more yaml.Node
		switch err := decoder.Decode(&more); {
		case errors.Is(err, io.EOF):
			return f.options(content)
		case err != nil:
			return health.Options{}, reword(err)
		case more.Content[0].Tag != "!!null":
			return health.Options{}, at(&more, "a second document begins, and only one is read")
		}
	}
}

var (
	unknownKey = regexp.MustCompile(`field (.*?) not found in type [\w.]+`)
	// syntaxError is one without a line, which the library leaves out if it is the first.
	syntaxError = regexp.MustCompile(`^(found|did not|could not|mapping|block) `)
	wrongType   = regexp.MustCompile("cannot unmarshal !!(\\w+)( `.*?`)? into (struct {.*}|[^;\\s]+)")
)

// reword takes Go's types out of the library's errors.
func reword(err error) error {
	message := syntaxError.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "line 1: $0")
	if typeError, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = strings.Join(typeError.Errors, "; ")
	}
	return errors.New(wrongType.ReplaceAllString(unknownKey.ReplaceAllString(message, `unknown key "$1"`), "the $1$2 is of the wrong type for this place"))
}

func (f *file) options(content []byte) (health.Options, error) {
	options := health.Options{Policy: health.Policy{
		Checks:       map[string]model.Severity(f.Checks),
		Xids:         map[int]model.Severity(f.Xids),
		Expect:       f.Expect.expectations(),
		Repeats:      history.Repeats{Count: int(f.Repeats.Count), Within: time.Duration(f.Repeats.Within)},
		DiagMinimums: f.Diag.Minimums.byTest(),
	}}
	for _, a := range f.Accept {
		options.Accept = append(options.Accept, health.Acceptance(a))
	}
	var lists struct{ Kinds, Scripts []yaml.Node }
	if err := yaml.Unmarshal(content, &lists); err != nil {
		return health.Options{}, reword(err)
	}
	var kindsErr, scriptsErr error
	options.Kinds, kindsErr = kindsOf(lists.Kinds, f.Expect)
	options.Scripts, scriptsErr = scriptsOf(f.Scripts, lists.Scripts)
	if len(options.SiteChecks().Mounts) > maxSiteChecks {
		return health.Options{}, fmt.Errorf("there are more than %d mounts", maxSiteChecks)
	}
	return options, cmp.Or(kindsErr, scriptsErr)
}
