package harness

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

// GuestShell is the address at which a virtual machine runs a shell for each connection.
type GuestShell string

// AwaitBoot returns once the shell answers.
func (s GuestShell) AwaitBoot(t testing.TB) {
	t.Helper()
	for end := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Second) {
		if _, err := s.Try("true", 3*time.Second); err == nil {
			return
		} else if time.Now().After(end) {
			t.Fatal("the guest did not boot:", err)
		}
	}
}

// Try returns a script's output, and an error unless each of its commands succeeds.
func (s GuestShell) Try(script string, limit time.Duration) (string, error) {
	connection, err := net.Dial("tcp", string(s))
	if err != nil {
		return "", err
	}
	defer func() { _ = connection.Close() }()
	_ = connection.SetDeadline(time.Now().Add(limit))
	fmt.Fprintf(connection, "(set -e\n%s\n) 2>&1 </dev/null; printf '\\0%%s\\n' $?; exit\n", script)
	answer := bufio.NewReader(connection)
	output, err := answer.ReadString(0)
	if status, _ := answer.ReadString('\n'); err == nil && status != "0\n" {
		err = fmt.Errorf("exit status %s", status)
	}
	return strings.TrimSpace(strings.TrimSuffix(output, "\x00")), err
}

// Run ends the test if the script fails.
func (s GuestShell) Run(t testing.TB, script string) string {
	t.Helper()
	output, err := s.Try(script, 2*WaitTimeout)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}
