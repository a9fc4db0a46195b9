package e2e

import (
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestAUsageErrorSaysWhatIsWrongAndPassesForNoVerdict(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"chek", 3, `unknown command "chek"; did you mean check? (see gpu_node_exporter --help)`},
		{"--path.state=/tmp daig --level=1", 3, "did you mean diag?"},
		{"help histroy", 3, "did you mean history?"},
		{"version", 3, "did you mean --version?"},
		{"frobnicate", 3, `unknown command "frobnicate" (see`},
		{"--format=json check", 3, "--format must follow its command: check, "},
		{"--formt=json chek", 3, "unknown flag --formt"},
		{"--web.go-metrics check", 3, "the command check must come before the flags of serve"},
		{"check --formt=json", 3, "unknown flag --formt; did you mean --format? (see gpu_node_exporter check --help)"},
		{"check -format=json", 3, "did you mean --format?"},
		{"check --format=yaml", 3, `--format: "yaml" is not one of text, json`},
		{"check --expect.rdma-rate=400G", 3, `--expect.rdma-rate: "400G" is not a plain number`},
		{"check --expect.gpus=0.5", 3, `--expect.gpus: "0.5" is not a whole number`},
		{"check --timeout=20", 3, `--timeout: "20" is not a duration, such as 30s, 5m or 7d`},
		{"check --from=/no/such/file", 3, "--from: open /no/such/file"},
		{"check now", 3, `check does not take the argument "now"`},
		{"diag --level=4", 3, `--level: "4" is not one of 1, 2, 3`},
		{"--config.check --path.state", 2, "expected argument for flag '--path.state'"},
		{"clear --repaired=false 0000:5d:00.0", 2, "--repaired takes no value"},
		{"--config.check --collector.gpu=false", 2, "--collector.gpu takes no value: give --collector.gpu or --no-collector.gpu"},
		{"--config.check --no-colector.gpu", 2, "did you mean --no-collector.gpu?"},
		{"logs --url=x check", 2, "--url is not a flag of logs, but of check, hook"},
		{"hook slurm", 2, `hook: "slurm" is not one of slurm-health-check, `},
		{"record -o - python train.py --lr=3", 2, "unknown flag --lr; put -- before the command to record"},
		{"snapshot", 2, "--output"},
	} {
		if got := harness.Run(t, strings.Fields(c.line)...); got.Code != c.code || got.Stdout != "" || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%s: want %d and %q, got %+v", c.line, c.code, c.want, got)
		}
	}
}

func TestAValueThatFailsInUseNamesItsFlag(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "empty"})
	for command, flag := range map[string]string{
		"serve": "--web.listen-address", "snapshot": "--output", "record": "--output", "rules": "--output-dir", "topo": "--from", "history": "--path.state",
	} {
		if got := harness.Run(t, harness.Flags(node, command, flag+"=/dev/null/file")...); got.Code == 0 || !strings.Contains(got.Stderr, "gpu_node_exporter: "+flag) {
			t.Errorf("%s %s: %+v", command, flag, got)
		}
	}
}

func TestHelpShowsOnlyTheFlagsThatAffectACommand(t *testing.T) {
	t.Parallel()
	for line, c := range map[string]struct{ shown, hidden string }{
		"--help":        {"--web.listen-address=:10940 --path.sysfs --version snapshot", "--format= --completion-bash"},
		"logs --help":   {"--since FILE...", "--path. --expect. --nvml. --log."},
		"help history":  {"--path.state", "--path.sysfs --nvml."},
		"record -h":     {"--output=FILE --nvml.library --rdma.device-exclude --expect. --path.state --config.file", "--web."},
		"check --help":  {"--verbose --expect.gpus --path.state", "--web."},
		"stress --help": {"--gpus --path.sysfs", "--rdma. --expect."},
	} {
		got := harness.Run(t, strings.Fields(line)...)
		if got.Code != 0 || !strings.Contains(got.Stdout, "\nExamples:\n  # ") {
			t.Errorf("%s: %+v", line, got)
		}
		for word := range strings.FieldsSeq(c.shown + " " + c.hidden) {
			if strings.Contains(got.Stdout, word) != strings.Contains(c.shown, word) {
				t.Errorf("%s is wrong about %s:\n%s", line, word, got.Stdout)
			}
		}
	}
}

func TestKingpinsOwnCompletionTakesAnUnfinishedWord(t *testing.T) {
	t.Parallel()
	if got := harness.Run(t, "--completion-bash", "check", "--form"); got.Code != 0 || !strings.Contains(got.Stdout, "--format\n") {
		t.Errorf("got %+v", got)
	}
}

// The packages take these files from the repository, since a binary for another machine cannot be run to write them.
func TestTheManPageAndTheCompletionScriptsAreCurrent(t *testing.T) {
	t.Parallel()
	for flag, file := range map[string]string{
		"--help-man":               "deploy/man/gpu_node_exporter.1",
		"--completion-script-bash": "deploy/completion/gpu_node_exporter.bash",
		"--completion-script-zsh":  "deploy/completion/_gpu_node_exporter",
	} {
		harness.Golden(t, file, harness.Run(t, flag).Stdout)
	}
}
