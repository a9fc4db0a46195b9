package simnode

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
)

const (
	kernelError = 3
	userError   = 8 + kernelError
)

// Log appends the kernel's messages to the log.
func (n *Node) Log(messages ...string) { n.log(kernelError, 0, time.Since(BootTime), messages) }

// LogAt is Log for messages from a given time after boot.
func (n *Node) LogAt(uptime time.Duration, messages ...string) {
	n.log(kernelError, 0, uptime, messages)
}

// LogFromUserspace appends what a process wrote.
func (n *Node) LogFromUserspace(messages ...string) {
	n.log(userError, 0, time.Since(BootTime), messages)
}

// Overrun loses some records.
func (n *Node) Overrun(lost uint64) {
	n.log(kernelError, lost, time.Since(BootTime), []string{"after an overrun"})
}

// TrimLog drops all but the last record, so that floods do not fill the disk.
func (n *Node) TrimLog() {
	log := n.Read("dev/kmsg")
	n.Write("dev/kmsg", log[strings.LastIndexByte(log, '\n')+1:])
}

func (n *Node) log(priority int, skip uint64, uptime time.Duration, messages []string) {
	file := must(os.OpenFile(n.Path("dev/kmsg"), os.O_RDWR|os.O_APPEND, 0))
	defer func() { check(file.Close()) }()
	size := must(file.Stat()).Size()
	tail := make([]byte, min(size, kernlog.MaxLineBytes))
	must(file.ReadAt(tail, size-int64(len(tail))))
	sequence := skip
	if last, ok := kernlog.ParseRecord(string(tail[bytes.LastIndexByte(bytes.TrimSpace(tail), '\n')+1:])); ok {
		sequence += last.Sequence + 1
	}
	var records []byte
	for i, message := range messages {
		records = fmt.Appendf(records, "%d,%d,%d,-;%s\n", priority, sequence+uint64(i), uptime.Microseconds(), strings.ReplaceAll(message, "\n", `\x0a`))
	}
	must(file.Write(records))
}

// XidLine is the driver's message for an Xid.
func XidLine(address string, code int, text string) string {
	return fmt.Sprintf("NVRM: Xid (PCI:%s): %d, %s", strings.TrimSuffix(address, ".0"), code, text)
}
