// Reads GPUs' PCIe byte counters on a schedule, without entering Go. All times are nanoseconds of CLOCK_MONOTONIC.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { MAX_ROUNDS = 50 };

struct reading {
  int64_t before, after;
  uint64_t bytes[2];  // received, transmitted
  bool ok;
};

// The bits of a buffer's state.
enum { CALLING = 1, CLOSED = 2, UNUSUAL = 4 };

// A buffer is one GPU's part in one run.
struct buffer {
  uintptr_t device;
  // A reading that fails, or passes either of these, is unusual and ends the run.
  int64_t max_cost;
  uint64_t max_bytes;
  // Go shares these two while the run lasts. The usual readings are 1 to count, and an unusual one follows them.
  uint32_t state, count;
  // The first is the reading before the run.
  struct reading readings[MAX_ROUNDS + 1];
};

struct schedule {
  int64_t first, interval, min_spacing, stuck_after;
  int rounds;
  // alarm is a timerfd, which fires if a round has not ended stuck_after its time.
  int alarm;
};

int64_t poller_now(void);
// poller_open returns the handle of a GPU, or 0.
uintptr_t poller_open(unsigned index);
struct reading poller_read(uintptr_t device);
// poller_run returns when the round after its last is due, or at once if a buffer was closed.
void poller_run(struct schedule schedule, struct buffer *buffers, int count);
