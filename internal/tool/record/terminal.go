package record

/*
#include <signal.h>
#include <stddef.h>

static struct sigaction go_actions[NSIG];

static void unless_from_kernel(int number, siginfo_t *info, void *context) {
  if (info->si_code != SI_KERNEL) go_actions[number].sa_sigaction(number, info, context);
}

static void filter_signal(int number) {
  if (sigaction(number, NULL, &go_actions[number]) != 0) return;
  struct sigaction action = go_actions[number];
  action.sa_sigaction = unless_from_kernel;
  sigaction(number, &action, NULL);
}
*/
import "C"

import "sync"

// dropTerminalSignals hides Ctrl-C and Ctrl-\ from os/signal, which must be catching both, and lets those of kill through.
// The terminal sends them to the command too, and many programs take a second one as an order to quit unsaved.
// It is in C because os/signal does not say who sent a signal.
var dropTerminalSignals = sync.OnceFunc(func() {
	C.filter_signal(C.SIGINT)
	C.filter_signal(C.SIGQUIT)
})
