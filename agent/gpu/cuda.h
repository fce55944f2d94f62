/* The part of CUDA's driver API that gpuboot calls. Any call can hang, so only a child may use it.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define CUDA_FAULTY_FIX "replace the instance, whose GPU is faulty"
#define CUDA_OUT_OF_MEMORY 2
#define CUDA_MULTIPROCESSOR_COUNT 16
#define CUDA_BLOCK_THREADS 256
#define CUDA_START_ATTEMPTS 3

typedef unsigned long long CudaAddress;

#define CUDA_FUNCTIONS(X)                                                                          \
    X(Init, unsigned)                                                                              \
    X(GetErrorString, int, const char **)                                                          \
    X(DeviceGet, int *, int)                                                                       \
    X(DeviceGetAttribute, int *, int, int)                                                         \
    X(DeviceCanAccessPeer, int *, int, int)                                                        \
    X(DevicePrimaryCtxRetain, void **, int)                                                        \
    X(CtxSetCurrent, void *)                                                                       \
    X(CtxSynchronize, void)                                                                        \
    X(CtxEnablePeerAccess, void *, unsigned)                                                       \
    X(ModuleLoadData, void **, const void *)                                                       \
    X(ModuleGetFunction, void **, void *, const char *)                                            \
    X(MemGetInfo_v2, size_t *, size_t *)                                                           \
    X(MemAlloc_v2, CudaAddress *, size_t)                                                          \
    X(MemFree_v2, CudaAddress)                                                                     \
    X(MemHostAlloc, void **, size_t, unsigned)                                                     \
    X(MemsetD8_v2, CudaAddress, unsigned char, size_t)                                             \
    X(MemcpyHtoD_v2, CudaAddress, const void *, size_t)                                            \
    X(MemcpyDtoH_v2, void *, CudaAddress, size_t)                                                  \
    X(MemcpyPeer, CudaAddress, void *, CudaAddress, void *, size_t)                                \
    X(EventCreate, void **, unsigned)                                                              \
    X(EventRecord, void *, void *)                                                                 \
    X(EventSynchronize, void *)                                                                    \
    X(EventElapsedTime, float *, void *, void *)                                                   \
    X(LaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      void *, void **, void **)

#define CUDA_MEMBER(name, ...) int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-*) */

/* Ending the process frees all that is taken through it. */
typedef struct Cuda {
    CUDA_FUNCTIONS(CUDA_MEMBER)
    int result; /* of the first call that has failed */
} Cuda;

/* Calls the function unless an earlier one has failed. Gives whether all is still well. */
#define CU(cuda, name, ...)                                                                        \
    cuda_note(cuda, (cuda)->result ? (cuda)->result : (cuda)->name(__VA_ARGS__))

static inline bool cuda_note(Cuda *cuda, int result)
{
    return (cuda->result = result) == 0;
}

/* One device, with its context. */
typedef struct CudaGpu {
    int device;
    void *context;
    void *events[2];
} CudaGpu;

/* uuids, between commas, name the GPUs or the one MIG device that the process is to see. Fails
 * with -EINTR if another process may do better. */
int cuda_open(const char *uuids, Cuda *ret, Error *err);
/* Makes it the current one. index counts among those. */
bool cuda_enter(Cuda *cuda, int index, CudaGpu *ret);
/* path is a template with one kernel of that name. */
bool cuda_compile(Cuda *cuda, const char *path, const char *name, void **ret_kernel);
bool cuda_launch(Cuda *cuda, void *kernel, unsigned blocks, void **arguments);
/* The GPU's own time for the work between these two, in seconds. */
void cuda_start_timer(Cuda *cuda, CudaGpu *gpu);
double cuda_stop_timer(Cuda *cuda, const CudaGpu *gpu);
/* The error for the result: -EAGAIN while the NVSwitch fabric is not ready, and -EBUSY if other
 * processes may have taken the GPU or its memory. */
int cuda_error(const Cuda *cuda, const char *action, Error *err);
