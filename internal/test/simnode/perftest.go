package simnode

import (
	_ "embed"
	"fmt"
	"os"
)

//go:embed ib_write_bw.sh
var perftestScript []byte

// InstallPerftest adds a stand-in for ib_write_bw, and returns its path. Nodes reach each other if they share a fabric, which is a directory.
func (n *Node) InstallPerftest(fabric string) string {
	const name = "perftest/ib_write_bw"
	n.write(name, perftestScript)
	check(os.Chmod(n.Path(name), 0o755))
	check(os.Symlink(fabric, n.Path("perftest/fabric")))
	return n.Path(name)
}

// SetWriteRate gives a NIC's rate in Gb/s under that stand-in. At 0 it reaches only itself.
func (n *Node) SetWriteRate(nic NIC, gigabits int) {
	n.Write("perftest/rate."+nic.Name, fmt.Sprint(gigabits))
}
