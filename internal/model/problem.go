package model

import (
	"errors"
	"io/fs"

	"gpu_node_exporter/internal/sys/text"
)

// Reason says why something could not be read, and so why a check could not run.
type Reason string

// The reasons, as users see them.
const (
	NoPrivilege     Reason = "no_privilege"
	NoLibrary       Reason = "no_library"
	NoDriver        Reason = "no_driver"
	VersionMismatch Reason = "version_mismatch"
	Released        Reason = "released"
	Starting        Reason = "starting"
	NoAnswer        Reason = "no_answer"
	Unreadable      Reason = "unreadable"
	NoDeviceNodes   Reason = "no_device_nodes"
	Confidential    Reason = "confidential"
	// BMCSilent and ScriptFailed are not NoAnswer, for which a command would wait.
	BMCSilent    Reason = "bmc_silent"
	ScriptFailed Reason = "script_failed"
)

// Problem is a failed read. Unlike an error, it can be stored as JSON.
type Problem struct {
	Reason Reason `json:"reason"`
	Text   string `json:"text" redact:"text"`
}

func (p *Problem) String() string { return p.Text }

// NewProblem makes the text safe to show.
func NewProblem(reason Reason, message string) *Problem {
	return &Problem{Reason: reason, Text: text.Printable(message)}
}

// ProblemOf is nil for a nil error.
func ProblemOf(err error) *Problem {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return NewProblem(NoPrivilege, err.Error())
	default:
		return NewProblem(Unreadable, err.Error())
	}
}

// Failures is what went wrong in the reading of one source.
type Failures struct {
	// Failure is set when the source as a whole, or one of its devices, did not answer.
	Failure *Problem `json:"failure,omitempty"`
	// Problems holds those failures and each bad file, by device or path.
	Problems map[string]*Problem `json:"problems,omitempty" redact:"subject"`
}

// Note records a problem that costs single values.
func (f *Failures) Note(subject string, err error) {
	if f.Problems == nil {
		f.Problems = map[string]*Problem{}
	}
	f.Problems[text.Printable(subject)] = ProblemOf(err)
}

func (f *Failures) NoteAll(errs map[string]error) {
	for subject, err := range errs {
		f.Note(subject, err)
	}
}

// Fail records a problem that costs a whole device or source.
func (f *Failures) Fail(subject string, err error) {
	f.Note(subject, err)
	message := subject + ": " + err.Error()
	if f.Failure != nil {
		message = f.Failure.Text + "; " + message
	}
	f.Failure = NewProblem(Unreadable, message)
}
