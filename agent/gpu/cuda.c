#include "gpu/cuda.h"

#include "format/template.h"
#include "gpu/library.h"

enum {
    CUDA_STUB_LIBRARY = 34,
    CUDA_DEVICE_IS_BUSY = 46,
    CUDA_NO_DEVICE = 100,
    CUDA_NOT_LICENSED = 102,
    CUDA_NO_JIT_COMPILER = 221,
    CUDA_NOT_READY = 802,
    CUDA_DRIVER_MISMATCH = 803,
};

#define SYMBOL(name, ...) {"cu" #name, offsetof(Cuda, name), false},

static const LibrarySymbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};

static const char *fix_for(int result)
{
    switch (result) {
    case CUDA_STUB_LIBRARY:
    case CUDA_NO_JIT_COMPILER:
    case CUDA_DRIVER_MISMATCH:
        return "the driver's libraries are incomplete or mixed; set gpu.driver.version to have "
               "one whole driver installed";
    case CUDA_NO_DEVICE:
        return "see the NVRM lines in dmesg; try other gpu.driver.modules";
    case CUDA_NOT_LICENSED:
        return "use the GRID driver that AWS provides, and see 'journalctl -u nvidia-gridd'";
    case CUDA_NOT_READY:
        return "see 'journalctl -u nvidia-fabricmanager'; replace the instance if it has no cause";
    default:
        return "replace the instance; if the next one fails too, try another gpu.driver.version";
    }
}

int cuda_error(const Cuda *cuda, const char *action, Error *err)
{
    const char *words = NULL;
    int result = cuda->result;
    (void)cuda->GetErrorString(result, &words);
    bool is_taken = result == CUDA_OUT_OF_MEMORY || result == CUDA_DEVICE_IS_BUSY;
    (void)error_set(err,
                    result == CUDA_NOT_READY ? -EAGAIN
                    : is_taken               ? -EBUSY
                                             : -EIO,
                    "%s: %s (CUDA error %d)",
                    result == CUDA_NOT_READY ? "the NVSwitch fabric is not ready" : action,
                    words ? words : "unknown error", result);
    return error_fix(err, "%s", fix_for(result));
}

int cuda_open(const char *uuids, Cuda *ret, Error *err)
{
    void *library = NULL;
    *ret = (Cuda){0};
    setenv("CUDA_VISIBLE_DEVICES", uuids, 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    if (library_load("libcuda.so.1", symbols, ARRAY_SIZE(symbols), ret, &library, err) < 0)
        return error_code(err);
    if (CU(ret, Init, 0))
        return 0;
    /* On a healthy GPU that fails now and then, and for the life of the process. */
    return cuda_error(ret, "start CUDA", err) == -EIO ? (err->code = -EINTR) : error_code(err);
}

bool cuda_enter(Cuda *cuda, int index, CudaGpu *ret)
{
    *ret = (CudaGpu){0};
    return CU(cuda, DeviceGet, &ret->device, index) &&
           CU(cuda, DevicePrimaryCtxRetain, &ret->context, ret->device) &&
           CU(cuda, CtxSetCurrent, ret->context);
}

bool cuda_compile(Cuda *cuda, const char *path, const char *name, void **ret_kernel)
{
    void *module = NULL;
    return CU(cuda, ModuleLoadData, &module, template_text(path)) &&
           CU(cuda, ModuleGetFunction, ret_kernel, module, name);
}

bool cuda_launch(Cuda *cuda, void *kernel, unsigned blocks, void **arguments)
{
    return CU(cuda, LaunchKernel, kernel, blocks, 1, 1, CUDA_BLOCK_THREADS, 1, 1, 0, NULL,
              arguments, NULL);
}

void cuda_start_timer(Cuda *cuda, CudaGpu *gpu)
{
    for (size_t i = 0; i < ARRAY_SIZE(gpu->events); i++) {
        if (!gpu->events[i])
            (void)CU(cuda, EventCreate, &gpu->events[i], 0);
    }
    (void)CU(cuda, EventRecord, gpu->events[0], NULL);
}

double cuda_stop_timer(Cuda *cuda, const CudaGpu *gpu)
{
    float ms = 0;
    (void)(CU(cuda, EventRecord, gpu->events[1], NULL) &&
           CU(cuda, EventSynchronize, gpu->events[1]) &&
           CU(cuda, EventElapsedTime, &ms, gpu->events[0], gpu->events[1]));
    /* Its resolution is half a microsecond. */
    return ms > 0 ? ms / 1e3 : 5e-7;
}
