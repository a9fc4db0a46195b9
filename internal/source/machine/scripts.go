package machine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/subproc"
	"gpu_node_exporter/internal/sys/text"
)

// maxOutputBytes is what Nagios reads of a plugin's output, and maxLineBytes what a finding shows of it.
const maxOutputBytes, maxLineBytes = 4096, 300

// outcome is how a child ended. err is set if it gave no exit code of its own.
type outcome struct {
	code           int
	stdout, stderr string
	err            error
}

// runChild kills the child and all that it started after the timeout, and calls overdue. It returns only once the child is gone.
func runChild(ctx context.Context, timeout time.Duration, overdue func(), arguments ...string) (o outcome, inTime bool) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	inTime = true
	o = inflight.Patiently(timeout, func() outcome { return waitForChild(ctx, arguments) }, func() {
		inTime = false
		kill()
		overdue()
	})
	return o, inTime
}

func waitForChild(ctx context.Context, arguments []string) outcome {
	refusals, childEnd, err := os.Pipe()
	if err != nil {
		return outcome{err: err}
	}
	defer func() { _ = refusals.Close() }()
	stdout, stderr := make(subproc.Head, 0, maxOutputBytes), make(subproc.Head, 0, maxOutputBytes)
	cmd := exec.CommandContext(ctx, "/proc/self/exe", append([]string{ChildCommand}, arguments...)...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + cmp.Or(os.Getenv("PATH"), "/usr/sbin:/usr/bin:/sbin:/bin")}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = &stdout, &stderr, []*os.File{childEnd}, 200*time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Start()
	if _ = childEnd.Close(); err != nil {
		return outcome{err: err}
	}
	_ = cmd.Wait()   // ProcessState tells
	_ = cmd.Cancel() // for what it has left running
	o := outcome{code: cmd.ProcessState.ExitCode(), stdout: string(stdout), stderr: string(stderr)}
	if refusal, _ := io.ReadAll(refusals); len(refusal) > 0 {
		o.err = fmt.Errorf("it was not run: %s", refusal)
	} else if o.code < 0 {
		o.err = fmt.Errorf("it ended with %s", cmd.ProcessState)
	}
	return o
}

func pollScript(ctx context.Context, script model.Script) *inflight.Poll[model.ScriptRun] {
	failed := func(why string) model.ScriptRun {
		return model.ScriptRun{Name: script.Name, At: time.Now(), Failure: model.NewProblem(model.ScriptFailed, why)}
	}
	return inflight.Every(ctx, script.Interval, model.ScriptRun{Name: script.Name, Failure: notYetRun}, func(publish func(model.ScriptRun)) {
		overdue := func() { publish(failed(fmt.Sprint("it did not end within ", script.Timeout))) }
		switch o, inTime := runChild(ctx, script.Timeout, overdue, append([]string{runTask}, script.Command...)...); {
		case !inTime || ctx.Err() != nil:
		case o.err != nil:
			publish(failed(o.err.Error()))
		default:
			publish(model.ScriptRun{Name: script.Name, At: time.Now(), ExitCode: o.code, Output: cmp.Or(firstLine(o.stdout), firstLine(o.stderr))})
		}
	})
}

// firstLine also leaves out a Nagios plugin's metrics, which follow a bar.
func firstLine(output string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
	line, _, _ = strings.Cut(line, "|")
	return text.Printable(text.Shorten(strings.TrimSpace(line), maxLineBytes))
}

// imexQuery asks only for the local daemon's state, since one dead peer degrades the domain for all.
var imexQuery = model.Script{Name: "nvidia-imex-ctl", Command: []string{"nvidia-imex-ctl", "-q"}, Interval: pollInterval, Timeout: 10 * time.Second}

var imexState = regexp.MustCompile(`\b(?:INITIALIZING|STARTING_AUTH_SERVER|WAITING_FOR_PEERS|WAITING_FOR_RECOVERY|INIT_GPU|READY|SHUTTING_DOWN|UNAVAILABLE)\b`)
