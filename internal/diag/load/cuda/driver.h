// The part of CUDA's driver API that we need, as cuda.h has it. It is declared here so that building takes no toolkit.
#pragma once
#include "symbols.h"

typedef unsigned int CUresult, CUdevice_attribute, CUdevice_P2PAttribute;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;

enum {
  CU_STREAM_NON_BLOCKING = 1,
  CU_EVENT_BLOCKING_SYNC = 1,
  CU_EVENT_DISABLE_TIMING = 2,
  CU_MEMHOSTALLOC_PORTABLE = 1,
  CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
  CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK = 1,
  CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED = 3,
  CUDA_SUCCESS = 0,
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_NO_DEVICE = 100,
  CUDA_ERROR_INVALID_DEVICE = 101,
  CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
  CUDA_ERROR_ECC_UNCORRECTABLE = 214,
  CUDA_ERROR_NVLINK_UNCORRECTABLE = 220,
  CUDA_ERROR_CONTAINED = 226,
  CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
  CUDA_ERROR_HARDWARE_STACK_ERROR = 714,
  CUDA_ERROR_ILLEGAL_INSTRUCTION = 715,
  CUDA_ERROR_LAUNCH_FAILED = 719,
  CUDA_ERROR_NOT_SUPPORTED = 801,
  CUDA_ERROR_SYSTEM_NOT_READY = 802,
};

// The names are the library's symbols. Without _v2 they would be older calls, some with 32-bit addresses.
// cuEventElapsedTime has a _v2 too, with the same parameters, which older drivers lack.
#define DRIVER_CALLS(X)                                                                                                  \
  X(cuInit, (unsigned int flags), (flags))                                                                               \
  X(cuGetErrorName, (CUresult error, const char **name), (error, name))                                                  \
  X(cuDeviceGetByPCIBusId, (CUdevice * device, const char *address), (device, address))                                  \
  X(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device), (value, which, device))               \
  X(cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer), (can, device, peer))                              \
  X(cuDeviceGetP2PAttribute, (int *value, CUdevice_P2PAttribute which, CUdevice from, CUdevice to),                      \
    (value, which, from, to))                                                                                            \
  X(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), (context, device))                                 \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice device), (device))                                                           \
  X(cuCtxSetCurrent, (CUcontext context), (context))                                                                     \
  X(cuCtxEnablePeerAccess, (CUcontext peer, unsigned int flags), (peer, flags))                                          \
  X(cuMemGetInfo_v2, (size_t * available, size_t * total), (available, total))                                           \
  X(cuMemAlloc_v2, (CUdeviceptr * memory, size_t size), (memory, size))                                                  \
  X(cuMemFree_v2, (CUdeviceptr memory), (memory))                                                                        \
  X(cuMemHostAlloc, (void **memory, size_t size, unsigned int flags), (memory, size, flags))                             \
  X(cuStreamCreate, (CUstream * stream, unsigned int flags), (stream, flags))                                            \
  X(cuStreamSynchronize, (CUstream stream), (stream))                                                                    \
  X(cuEventCreate, (CUevent * event, unsigned int flags), (event, flags))                                                \
  X(cuEventRecord, (CUevent event, CUstream stream), (event, stream))                                                    \
  X(cuEventSynchronize, (CUevent event), (event))                                                                        \
  X(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end), (milliseconds, start, end))                   \
  X(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t size, CUstream s), (to, from, size, s))              \
  X(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream s), (to, from, size, s))                    \
  X(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s), (to, from, size, s))              \
  X(cuMemcpyPeerAsync, (CUdeviceptr to, CUcontext target, CUdeviceptr from, CUcontext source, size_t size, CUstream s), \
    (to, target, from, source, size, s))

DRIVER_CALLS(WRAP)
LOADER(load_driver, DRIVER_CALLS)
