#include "gpu/smoke.h"

#include <stdint.h>

#include "format/template.h"
#include "gpu/library.h"

#define THREADS 256

enum {
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_NOT_LICENSED = 102,
    CUDA_NO_JIT_COMPILER = 221,
    CUDA_NOT_READY = 802,
    CUDA_DRIVER_MISMATCH = 803,
};

#define CUDA_FUNCTIONS(X)                                                                          \
    X(Init, unsigned)                                                                              \
    X(GetErrorString, int, const char **)                                                          \
    X(DeviceGet, int *, int)                                                                       \
    X(DevicePrimaryCtxRetain, void **, int)                                                        \
    X(CtxSetCurrent, void *)                                                                       \
    X(CtxSynchronize, void)                                                                        \
    X(ModuleLoadData, void **, const void *)                                                       \
    X(ModuleGetFunction, void **, void *, const char *)                                            \
    X(MemAlloc_v2, unsigned long long *, size_t)                                                   \
    X(MemcpyDtoH_v2, void *, unsigned long long, size_t)                                           \
    X(LaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      void *, void **, void **)

#define MEMBER(name, ...) int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-*) */
#define SYMBOL(name, ...) {"cu" #name, offsetof(Cuda, name), false},

typedef struct Cuda {
    CUDA_FUNCTIONS(MEMBER)
} Cuda;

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

/* Ending the process frees all that this takes. */
static int run_kernel(const Cuda *cuda, uint32_t results[THREADS], const char **ret_action)
{
    void *context = NULL, *module = NULL, *kernel = NULL;
    unsigned long long address = 0;
    int device = 0, r;

    *ret_action = "start CUDA";
    if ((r = cuda->Init(0)) != 0 || (r = cuda->DeviceGet(&device, 0)) != 0 ||
        (r = cuda->DevicePrimaryCtxRetain(&context, device)) != 0 ||
        (r = cuda->CtxSetCurrent(context)) != 0)
        return r;
    *ret_action = "compile the test kernel";
    if ((r = cuda->ModuleLoadData(&module, template_text("templates/smoke.ptx"))) != 0 ||
        (r = cuda->ModuleGetFunction(&kernel, module, "squares")) != 0)
        return r;
    *ret_action = "run the test kernel";
    if ((r = cuda->MemAlloc_v2(&address, THREADS * sizeof(*results))) != 0 ||
        (r = cuda->LaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&address},
                                NULL)) != 0 ||
        (r = cuda->CtxSynchronize()) != 0)
        return r;
    return cuda->MemcpyDtoH_v2(results, address, THREADS * sizeof(*results));
}

int smoke_test(const char *uuid, Error *err)
{
    Cuda cuda = {0};
    void *library = NULL;
    setenv("CUDA_VISIBLE_DEVICES", uuid, 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    if (library_load("libcuda.so.1", symbols, ARRAY_SIZE(symbols), &cuda, &library, err) < 0)
        return error_code(err);

    uint32_t results[THREADS] = {0};
    const char *action = NULL, *words = NULL;
    int result = run_kernel(&cuda, results, &action);
    if (result != 0) {
        (void)cuda.GetErrorString(result, &words);
        (void)error_set(err, result == CUDA_NOT_READY ? -EAGAIN : -EIO, "%s: %s (CUDA error %d)",
                        result == CUDA_NOT_READY ? "the NVSwitch fabric is not ready" : action,
                        words ? words : "unknown error", result);
        return error_fix(err, "%s", fix_for(result));
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        if (results[i] == i * i + 7)
            continue;
        (void)error_set(err, -EIO, "the test kernel computed a wrong result: %u, not %u",
                        results[i], i * i + 7);
        return error_fix(err, "replace the instance, whose GPU is faulty");
    }
    return 0;
}
