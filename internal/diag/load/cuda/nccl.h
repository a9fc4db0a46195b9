// The part of NCCL that we need, as nccl.h has it from version 2.13 on.
#pragma once
#include "driver.h"

typedef unsigned int ncclResult_t, ncclDataType_t, ncclRedOp_t;
typedef struct ncclComm *ncclComm_t;
typedef struct {
  char internal[128];
} ncclUniqueId;

enum { ncclSuccess = 0, ncclInvalidArgument = 4, ncclInvalidUsage = 5, ncclInProgress = 7, ncclSum = 0, ncclFloat32 = 7 };

#define NCCL_CALLS(X)                                                                                                      \
  X(ncclGetUniqueId, (ncclUniqueId * id), (id))                                                                            \
  X(ncclCommInitRank, (ncclComm_t * comm, int ranks, ncclUniqueId id, int rank), (comm, ranks, id, rank))                  \
  X(ncclCommGetAsyncError, (ncclComm_t comm, ncclResult_t * error), (comm, error))                                         \
  X(ncclCommDestroy, (ncclComm_t comm), (comm))                                                                            \
  X(ncclGroupStart, (void), ())                                                                                            \
  X(ncclGroupEnd, (void), ())                                                                                              \
  X(ncclAllReduce,                                                                                                         \
    (const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t operation, ncclComm_t comm, CUstream s),   \
    (from, to, count, type, operation, comm, s))

NCCL_CALLS(WRAP)

// This one returns text, so it is not wrapped like the others.
__attribute__((weak, visibility("hidden"))) const char *(*ncclGetLastError_pointer)(ncclComm_t comm);
static inline const char *last_nccl_error(void) { return ncclGetLastError_pointer(NULL); }

#define ALL_NCCL_CALLS(X) NCCL_CALLS(X) X(ncclGetLastError, , )
LOADER(load_nccl, ALL_NCCL_CALLS)

// This turns the GPU's addresses into pointers, which Go's collector must never see.
static inline ncclResult_t sum_floats(CUdeviceptr from, CUdeviceptr to, size_t count, ncclComm_t comm, CUstream stream) {
  return ncclAllReduce((void *)from, (void *)to, count, ncclFloat32, ncclSum, comm, stream);
}
