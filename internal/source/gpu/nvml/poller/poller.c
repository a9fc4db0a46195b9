#define _GNU_SOURCE
#include "poller.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/timerfd.h>
#include <time.h>

// These are as in nvml.h, which cgo cannot include from another module.
enum { SUCCESS = 0, PCIE_COUNT_TX_BYTES = 197, PCIE_COUNT_RX_BYTES = 198 };
enum { UNSIGNED_INT = 1, UNSIGNED_LONG = 2, UNSIGNED_LONG_LONG = 3 };

struct field_value {
  unsigned field, scope;
  long long timestamp, latency;
  int type, result;
  union {
    uint32_t narrow;
    uint64_t wide;
  };
};

static int (*get_handle)(unsigned index, void **device);
static int (*get_field_values)(void *device, int count, struct field_value *values);

static void find_symbols(void) {
  get_handle = dlsym(RTLD_DEFAULT, "nvmlDeviceGetHandleByIndex_v2");
  get_field_values = dlsym(RTLD_DEFAULT, "nvmlDeviceGetFieldValues");
}

uintptr_t poller_open(unsigned index) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_symbols);
  void *device;
  return get_handle && get_field_values && get_handle(index, &device) == SUCCESS ? (uintptr_t)device : 0;
}

enum { SECOND = 1000000000 };

int64_t poller_now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * SECOND + t.tv_nsec;
}

static struct timespec to_timespec(int64_t t) { return (struct timespec){t / SECOND, t % SECOND}; }

static bool decode(struct field_value value, uint64_t *count) {
  *count = value.type == UNSIGNED_INT ? value.narrow : value.wide;
  bool is_unsigned = value.type == UNSIGNED_INT || value.type == UNSIGNED_LONG || value.type == UNSIGNED_LONG_LONG;
  return value.result == SUCCESS && is_unsigned && *count != UINT64_MAX;  // NVML's "not available"
}

// The counters have a call of their own because a batch is as slow as its slowest field.
struct reading poller_read(uintptr_t device) {
  struct field_value values[] = {{.field = PCIE_COUNT_RX_BYTES}, {.field = PCIE_COUNT_TX_BYTES}};
  struct reading r = {.before = poller_now()};
  int result = get_field_values((void *)device, 2, values);
  r.after = poller_now();
  r.ok = result == SUCCESS && decode(values[0], &r.bytes[0]) && decode(values[1], &r.bytes[1]);
  return r;
}

static bool is_usual(const struct buffer *buffer, const struct reading *last, const struct reading *r) {
  uint32_t received = r->bytes[0] - last->bytes[0], transmitted = r->bytes[1] - last->bytes[1];
  return r->ok && r->after - r->before <= buffer->max_cost && received <= buffer->max_bytes && transmitted <= buffer->max_bytes;
}

// take_turn returns the buffer's state after its turn.
static uint32_t take_turn(struct buffer *buffer, int64_t min_spacing) {
  struct reading *last = &buffer->readings[buffer->count], *next = last + 1;
  uint32_t state = 0;
  if (!__atomic_compare_exchange_n(&buffer->state, &state, CALLING, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return state;
  uint32_t flipped = CALLING;
  if (poller_now() - last->before >= min_spacing) {
    *next = poller_read(buffer->device);
    if (is_usual(buffer, last, next)) {
      __atomic_add_fetch(&buffer->count, 1, __ATOMIC_SEQ_CST);
    } else {
      flipped |= UNUSUAL;
    }
  }
  return __atomic_xor_fetch(&buffer->state, flipped, __ATOMIC_SEQ_CST);
}

void poller_run(struct schedule s, struct buffer *buffers, int count) {
  uint32_t states = 0;
  for (int64_t round = 0;; round++) {
    int64_t due = s.first + round * s.interval;
    if (due + s.interval < poller_now()) return;  // the process was paused, or starved
    struct timespec wake = to_timespec(due);
    timerfd_settime(s.alarm, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = to_timespec(due + s.stuck_after)}, NULL);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL) == EINTR) continue;
    if (states || round == s.rounds) return;
    for (int i = 0; i < count; i++) {
      states |= take_turn(&buffers[i], s.min_spacing);
      if (states & CLOSED) return;
    }
  }
}
