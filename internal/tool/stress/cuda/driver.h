// The part of CUDA's driver API that stress needs, declared here so that building takes no toolkit.
#include <dlfcn.h>
#include <stddef.h>

typedef unsigned int CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;

enum { CU_STREAM_NON_BLOCKING = 1, CU_EVENT_BLOCKING_SYNC = 1, CU_EVENT_DISABLE_TIMING = 2 };

// The names are the library's symbols. Without _v2 they would be older calls, some with 32-bit addresses.
#define DRIVER_CALLS(X)                                                                                      \
  X(cuInit, (unsigned int flags), (flags))                                                                   \
  X(cuGetErrorName, (CUresult error, const char **name), (error, name))                                      \
  X(cuDeviceGetByPCIBusId, (CUdevice * device, const char *address), (device, address))                      \
  X(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), (context, device))                     \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice device), (device))                                               \
  X(cuCtxSetCurrent, (CUcontext context), (context))                                                         \
  X(cuMemAlloc_v2, (CUdeviceptr * memory, size_t size), (memory, size))                                      \
  X(cuMemHostAlloc, (void **memory, size_t size, unsigned int flags), (memory, size, flags))                 \
  X(cuStreamCreate, (CUstream * stream, unsigned int flags), (stream, flags))                                \
  X(cuStreamSynchronize, (CUstream stream), (stream))                                                        \
  X(cuEventCreate, (CUevent * event, unsigned int flags), (event, flags))                                    \
  X(cuEventRecord, (CUevent event, CUstream stream), (event, stream))                                        \
  X(cuEventSynchronize, (CUevent event), (event))                                                            \
  X(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t size, CUstream s), (to, from, size, s)) \
  X(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream s), (to, from, size, s))

// Go cannot call a C function pointer, so each has a function of its own name.
#define WRAP(name, parameters, arguments)      \
  static CUresult(*name##_pointer) parameters; \
  static CUresult name parameters { return name##_pointer arguments; }
DRIVER_CALLS(WRAP)

// load_driver returns NULL, or why the file will not do.
static const char *load_driver(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return dlerror();
#define FIND(name, parameters, arguments) \
  if (!(name##_pointer = dlsym(library, #name))) return dlerror() ?: #name " is missing";
  DRIVER_CALLS(FIND)
  return NULL;
}
