package main

// guide is what a command's help has beyond its own flags.
type guide struct {
	// commonFlags holds the beginnings of the names of those that affect the command, between spaces.
	commonFlags string
	examples    []example
}

// example is a command line, less the program's name.
type example struct{ Purpose, Arguments string }

const (
	// readingFlags affect a command that reads the node, and checkingFlags one that also runs the checks.
	readingFlags  = "path.sysfs path.procfs path.devfs path.rootfs path.kmsg nvml. kernlog. log."
	checkingFlags = readingFlags + " rdma. path.state config.file expect."
)

// task is a heading of the list of commands.
type task struct {
	Title    string
	commands []string
}

var tasks = []task{
	{"Watch a node", []string{"serve", "check", "rules", "topo"}},
	{"Find out what broke", []string{"history", "job", "logs", "snapshot"}},
	{"Drain, repair and return a node", []string{"hook", "repair", "diag", "clear", "forget", "maintenance start", "maintenance end"}},
	{"See many nodes", []string{"fleet status", "fleet history", "fleet diff", "fleet bisect"}},
	{"Measure a benchmark", []string{"record", "report", "stress"}},
}

// guides are by the name of a command, or "" for the program as a whole.
var guides = map[string]guide{
	"": {"", []example{
		{"Serve metrics on port 10940", "serve"},
		{"Check this node once", "check"},
		{"Show the flags and examples of a command", "diag --help"},
	}},
	"serve": {checkingFlags, []example{
		{"Serve a node that should have 8 GPUs", "serve --expect.gpus=8"},
		{"Export only the findings, on another port", "serve --collector.disable-defaults --collector.health --web.listen-address=:9400"},
	}},
	"check": {checkingFlags, []example{
		{"Check this node against what the service has learned, and list every check", "check --verbose"},
		{"Get a running exporter's verdict as JSON", "check --url=http://localhost:10940 --format=json"},
	}},
	"hook": {checkingFlags, []example{
		{"See what the health check would do to this Slurm node", "hook slurm-health-check --dry-run"},
		{"Drain it on a warning too", "hook slurm-health-check --unhealthy-on=warning"},
	}},
	"history": {"path.state", []example{
		{"List the last week's incidents", "history --since=7d"},
		{"Print the report on one GPU", "history 0000:5d:00.0"},
	}},
	"clear": {checkingFlags, []example{
		{"End a GPU's Xid finding after a reset", "clear 0000:5d:00.0"},
		{"Return a part with a repeated fault to service after its repair", "clear --repaired 0000:5d:00.0"},
	}},
	"forget":   {checkingFlags, []example{{"Stop reporting a port that was unplugged on purpose", "forget mlx5_3/1"}}},
	"snapshot": {checkingFlags, []example{{"Save the node without serials and names, for a bug report", "snapshot --redact -o node.json.gz"}}},
	"logs": {"", []example{
		{"Read a bug report", "logs nvidia-bug-report.log.gz"},
		{"Find the cause in a job's output and its Flight Recorder dumps", "logs slurm-4711.out traces"},
		{"Find which of a job's nodes failed first in the last two hours", "logs --since=2h gpu001.log gpu002.log slurm-4711.out"},
	}},
	"job": {"path.state", []example{
		{"Explain a Slurm job from its nodes and its output", "job 4711 slurm-4711.out"},
		{"Explain the pods of a JobSet", "job ml/train --prometheus=http://prometheus:9090"},
	}},
	"fleet status": {"", []example{
		{"Show what is broken on 64 nodes", "fleet status --nodes=gpu[01-64]"},
		{"List the nodes that need a GPU reset, for scontrol or pdsh", "fleet status --prometheus=http://prometheus:9090 --action=reset_gpu --format=hostlist"},
	}},
	"fleet history": {"", []example{{"Write the last week's review as a page", "fleet history --nodes-file=nodes.txt --since=7d --format=html"}}},
	"fleet diff": {"", []example{
		{"Find the nodes that have drifted", "fleet diff --nodes=gpu[01-64]"},
		{"Compare a new rack with a node that is known to be good", "fleet diff --nodes=gpu[65-72] --baseline=gpu01"},
	}},
	"fleet bisect": {"", []example{
		{"Find the slow nodes of 64 under Slurm", "fleet bisect --nodes=gpu[01-64] -- srun --nodelist={nodes} --nodes={count} --gpus-per-node=8 gpu_node_exporter diag --tests=all_reduce"},
		{"The same with nccl-tests and MPI", "fleet bisect --nodes=gpu[01-64] -- mpirun --host {nodes} all_reduce_perf -b 2G -e 2G -g 8"},
	}},
	"topo": {"path.sysfs path.procfs path.kmsg kernlog. rdma.device- rdma.nvswitch-management log.", []example{
		{"Show this node", "topo"},
		{"Show a snapshot's node as JSON", "topo --from=node.json.gz --format=json"},
	}},
	"record": {checkingFlags, []example{
		{"Record a benchmark, which follows --", "record -o run.csv.gz -- python train.py --steps=100"},
		{"Record ten seconds in detail", "record -o burst.csv --interval=20ms --duration=10s"},
	}},
	"report": {"", []example{
		{"Summarize a run", "report run.csv.gz"},
		{"Compare two runs on a page with plots", "report --format=html before.csv.gz after.csv.gz > report.html"},
	}},
	"repair": {checkingFlags, []example{
		{"See what would be done", "repair --dry-run"},
		{"Reset a GPU, and reboot if that fails", "repair --allow=reset,reboot --pause=nvidia-dcgm-exporter,nvidia-dcgm"},
	}},
	"maintenance start": {"path.state", []example{{"Change a cable without paging anybody", "maintenance start --for=2h --reason=cabling"}}},
	"maintenance end":   {"path.state", []example{{"End the work early", "maintenance end"}}},
	"stress":            {readingFlags, []example{{"Measure copies from the host to GPU 0", "stress --gpus=0 --direction=h2d"}}},
	"rules":             {"", []example{{"Write the rules with the thresholds of site.yml", "rules --settings=site.yml --output-dir=rules"}}},
	"diag": {checkingFlags, []example{
		{"Test a drained node, in about 2 minutes", "diag"},
		{"Repeat one test on one GPU", "diag --tests=memory --gpus=3"},
		{"Run an all-reduce with PyTorch's NCCL", "diag --tests=all_reduce --nccl.library=site-packages/nvidia/nccl/lib/libnccl.so.2"},
	}},
}
