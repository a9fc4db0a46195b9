package subproc

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// echo answers each request with its setup and the request, unless that names a way to fail.
var echo = Program[string, string, string]{Command: "echo-child", Library: "libecho", StopGrace: 500 * time.Millisecond}

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != echo.Command {
		m.Run()
		return
	}
	err := echo.Serve(func(ctx context.Context, setup string, parent *Parent[string, string]) {
		for {
			select {
			case <-ctx.Done():
				return
			case request := <-parent.Requests:
				parent.Send(setup + request)
				switch request {
				case "crash":
					panic("\x1b[2Jon purpose")
				case "hang":
					time.Sleep(time.Hour)
				case "freeze":
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
					time.Sleep(time.Hour)
				}
			}
		}
	})
	if err != nil {
		os.Exit(1)
	}
}

func TestHowAChildEnds(t *testing.T) {
	for request, wants := range map[string][]string{
		"hello":  {"the libecho process ended (exit status 0)"},
		"crash":  {`(exit status 2): panic: \x1b[2Jon purpose`},
		"hang":   {"(exit status 1)", "(signal: killed)"}, // whichever of it and its parent gives up first
		"freeze": {"(signal: killed)"},
		"refuse": {"refused by the parent"},
	} {
		t.Run(request, func(t *testing.T) {
			t.Parallel()
			program, answers := echo, make(chan string, 1)
			if request != "hang" && request != "freeze" {
				program.StopGrace = time.Minute
			}
			child, err := program.Start("got ", nil, func(message string) error {
				answers <- message
				if request == "refuse" {
					return errors.New("refused by the parent")
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			child.Send(request)
			if answer := <-answers; answer != "got "+request {
				t.Errorf("the answer is %q", answer)
			}
			if request != "crash" && request != "refuse" {
				child.Stop()
			}
			<-child.Exited()
			if got := child.Err().Error(); !strings.Contains(got, wants[0]) && !strings.Contains(got, wants[len(wants)-1]) {
				t.Errorf("got %q, want one of %q", got, wants)
			}
		})
	}
}

func TestGarbledAndEndlessLinesAreErrors(t *testing.T) {
	for _, stream := range []string{"{\n", strings.Repeat("1", maxLineBytes+1)} {
		if eachLine(newScanner(strings.NewReader(stream)), func(string) error { return nil }) == nil {
			t.Errorf("no error for %.10q", stream)
		}
	}
}
