package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

// bisectCommand has a launcher that hangs with gpu3, in a process that ignores SIGTERM and is noted in the returned file.
func bisectCommand(t *testing.T, timeout string) (command *exec.Cmd, pids string) {
	pids = t.TempDir() + "/pids"
	const launcher = `echo "#  size  count  type  redop  root  time  algbw  busbw  #wrong"
case $1 in *gpu3*) (trap '' TERM; exec sleep 600) & echo $! >>"$2"; wait;; esac
echo " 1024  256  float  sum  -1  1  100  200  0"; echo "# Out of bounds values : 0 OK"`
	return exec.Command(harness.Binary(t), "fleet", "bisect", "--nodes=gpu[1-5]", "--timeout="+timeout, "--", "sh", "-c", launcher, "sh", "{nodes}", pids), pids
}

func expectEnded(t *testing.T, pids string) {
	for _, word := range strings.Fields(string(harness.Must(os.ReadFile(pids))(t))) {
		harness.Eventually(t, func() error {
			if stat, err := os.ReadFile("/proc/" + strconv.Itoa(harness.Must(strconv.Atoi(word))(t)) + "/stat"); err == nil && !bytes.Contains(stat, []byte(") Z ")) {
				return errors.New("the process " + word + " is left")
			}
			return nil
		})
	}
}

func TestBisectEndsARunThatHangs(t *testing.T) {
	t.Parallel()
	command, pids := bisectCommand(t, "3s")
	outcome := harness.RunCommand(t, command)
	if stressExpect(t, outcome.Stdout, "CRITICAL gpu3: it hung", `OK gpu\[1-2,4-5\]: it passed`); outcome.Code != 2 {
		t.Errorf("exit %d", outcome.Code)
	}
	expectEnded(t, pids)
}

func TestBisectPrintsWhatIsKnownAtCtrlC(t *testing.T) {
	t.Parallel()
	command, pids := bisectCommand(t, "10m")
	var printed strings.Builder
	command.Stdout = &printed
	harness.Check(t, command.Start())
	harness.Eventually(t, func() error { _, err := os.Stat(pids); return err })
	harness.Check(t, command.Process.Signal(syscall.SIGINT))
	if err := command.Wait(); command.ProcessState.ExitCode() != 3 {
		t.Error(err)
	}
	stressExpect(t, printed.String(), "0 at fault", "3-4.*the run was interrupted", "UNKNOWN gpu5: it was not tested")
	expectEnded(t, pids)
}
