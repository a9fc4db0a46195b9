//go:build deploy

package deploy

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
)

// completions gives what is typed, with its tabs, and the arguments that must come of it.
var completions = map[string]string{
	"che\t":                               "check",
	"help sna\t":                          "help snapshot",
	"check --verb\t--form\tj\t":           "check --verbose --format=json",
	"report --format h\tru\t":             "report --format html run.csv",
	"--path.state=check hist\t--from=r\t": "--path.state=check history --from=run.csv",
	"fle\tst\t--form\th\t":                "fleet status --format=hostlist",
	"fleet history --sin\t7d":             "fleet history --since=7d",
	"hook slurm-p\t":                      "hook slurm-prolog",
	"--no-collector.nvl\t":                "--no-collector.nvlink",
	"--kubernetes.unhealthy-on=w\t":       "--kubernetes.unhealthy-on=warning",
	"topo --log.level=d\t":                "topo --log.level=debug",
	"logs --expect.g\t":                   "logs --expect.g",
	"record -o ru\t-- sha256su\t":         "record -o run.csv -- sha256sum",
}

func TestInstalledCompletionWorksInRealShells(t *testing.T) {
	t.Parallel()
	prefix := install(t)
	for shell, setup := range map[string]string{
		"bash --norc -i": "XDG_DATA_DIRS=" + prefix + "/share; . /usr/share/bash-completion/bash_completion",
		"zsh -f -i":      "fpath+=(" + prefix + "/share/zsh/site-functions); autoload compinit; compinit -uD",
	} {
		t.Run(shell, func(t *testing.T) {
			enter := startShell(t, strings.Fields(shell))
			enter(setup + `; gpu_node_exporter() { printf '%s=%s\n' ARGS "$*"; }`)
			for typed, want := range completions {
				wantText(t, enter("gpu_node_exporter "+typed), "ARGS="+want+"\r\n")
			}
		})
	}
}

// startShell runs one on a terminal, beside a file run.csv. It returns what types a line and gives all up to the next prompt.
func startShell(t *testing.T, arguments []string) (enter func(line string) string) {
	t.Helper()
	const prompt = "ready>"
	user, terminal := harness.OpenTerminal(t)
	shell := exec.Command(arguments[0], arguments[1:]...)
	shell.Dir = filepath.Dir(write(t, t.TempDir()+"/run.csv", "", 0o644))
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + shell.Dir, "HISTFILE=", "TERM=xterm", "COLUMNS=500", "PS1=" + prompt}
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr = terminal, terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Check(t, shell.Start())
	harness.Check(t, terminal.Close())
	watchdog := time.AfterFunc(5*harness.WaitTimeout, func() { _ = shell.Process.Kill() })
	t.Cleanup(func() {
		watchdog.Stop()
		_, _ = shell.Process.Kill(), shell.Wait()
		_ = user.Close()
	})
	screen := bufio.NewReader(user)
	// A completion may draw the prompt again, so a line ends with a mark that only running it prints.
	readUntil := func(end string) (shown string) {
		for !strings.HasSuffix(shown, end) {
			shown += string(harness.Must(screen.ReadByte())(t))
		}
		return shown
	}
	readUntil(prompt)
	return func(line string) string {
		harness.Must(user.WriteString(line + "; echo do''ne\n"))(t)
		return readUntil("done\r\n") + readUntil(prompt)
	}
}

func TestInstalledManPageIsFoundAndWellFormed(t *testing.T) {
	t.Parallel()
	outcome := harness.RunCommand(t, exec.Command("env", "MANWIDTH=80", "MANPATH="+install(t)+"/share/man", "man", "--warnings", "gpu_node_exporter"))
	wantText(t, outcome.Stdout, "gpu_node_exporter record -o run.csv.gz -- python", "--expect.gpus=N", "EXIT STATUS")
	if outcome.Stderr != "" {
		t.Error(outcome.Stderr)
	}
}

// wantHelpFiles takes the directory of zsh's completions, which Debian has a name of its own for.
func wantHelpFiles(t *testing.T, prefix, zshDirectory string) {
	t.Helper()
	wantText(t, run(t, "zcat", prefix+"/share/man/man1/gpu_node_exporter.1.gz"), ".TH GPU_NODE_EXPORTER 1")
	wantText(t, read(t, prefix+"/share/bash-completion/completions/gpu_node_exporter"), "complete -o default")
	wantText(t, read(t, prefix+"/share/zsh/"+zshDirectory+"/_gpu_node_exporter"), "#compdef gpu_node_exporter")
}
