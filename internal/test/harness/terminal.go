package harness

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// OpenTerminal returns the user's and the program's end of a new pseudo-terminal. The caller closes both.
func OpenTerminal(t testing.TB) (user, terminal *os.File) {
	t.Helper()
	user = Must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))(t)
	Check(t, unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	number := Must(unix.IoctlGetUint32(int(user.Fd()), unix.TIOCGPTN))(t)
	return user, Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0))(t)
}
