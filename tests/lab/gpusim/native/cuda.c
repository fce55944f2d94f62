/* libcuda: start-up, devices, contexts and modules. */
#include "cuda_context.h"
#include "ptx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct CUctx_st contexts[MAX_GPUS];
int context_count;
_Thread_local CUcontext current;
static CUresult init_result;

static bool is_named(const char *name, size_t length, unsigned index, const char *uuid)
{
    if (*name >= '0' && *name <= '9')
        return (unsigned)atoi(name) == index;
    return length > strlen("GPU-") && strncmp(name, uuid, length) == 0;
}

/* Adds the device with this index or UUID prefix. A GPU in MIG mode stands for its first slice. */
static bool add_device(const char *name, size_t length)
{
    CUcontext context = &contexts[context_count];
    unsigned gi, ci;

    for (unsigned i = 0; i < driver.gpu_count; i++) {
        const Gpu *gpu = context->gpu = &driver.gpus[i];
        bool found = is_named(name, length, i, gpu->uuid);

        context->multiprocessors = driver.multiprocessors;
        if (found && !gpu->settings->mig)
            return snprintf(context->uuid, TEXT_SIZE, "%s", gpu->uuid) > 0;
        for (unsigned index = 0; driver_mig_device(gpu, index, &gi, &ci); index++) {
            driver_mig_uuid(gpu, gi, ci, context->uuid);
            context->multiprocessors = driver.multiprocessors / MAX_COMPUTE_INSTANCES *
                                       gpu->settings->instances[gi].compute_slices[ci];
            if (found || is_named(name, length, i, context->uuid))
                return true;
        }
    }
    return false;
}

/* The list ends at the first name that is no device, and a process sees one MIG device at most. */
static void enumerate(void)
{
    const char *names = getenv("CUDA_VISIBLE_DEVICES");

    for (names = names ? names : "0,1,2,3,4,5,6,7"; *names && context_count < MAX_GPUS;) {
        size_t length = strcspn(names, ",");
        if (!add_device(names, length) || contexts[context_count++].gpu->settings->mig)
            break;
        names += length + (names[length] == ',');
    }
}

static CUresult initialise(void)
{
    DriverStatus status = driver_open();

    REQUIRE(status != DRIVER_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    REQUIRE(status == DRIVER_OPEN && driver.gpu_count, CUDA_ERROR_NO_DEVICE);
    REQUIRE(driver_file_exists("boot/sys/module/nvidia_uvm") &&
                driver_file_exists("dev/nvidia-uvm"),
            CUDA_ERROR_UNKNOWN);
    REQUIRE(!driver.nvswitch || driver_file_exists("boot/fabric-ready"),
            CUDA_ERROR_SYSTEM_NOT_READY);
    REQUIRE(!driver_fault_once("cuda-fails-once"), CUDA_ERROR_NOT_INITIALIZED);
    enumerate();
    return context_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

static void initialise_once(void)
{
    init_result = initialise();
}

/* A failure lasts for the life of the process. */
CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    pthread_once(&once, initialise_once);
    return init_result;
}

#define MESSAGE(code, text)                                                                        \
    {                                                                                              \
        code, #code, text                                                                          \
    }

static const struct {
    CUresult code;
    const char *name;
    const char *text;
} messages[] = {
    MESSAGE(CUDA_SUCCESS, "no error"),
    MESSAGE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    MESSAGE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    MESSAGE(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    MESSAGE(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    MESSAGE(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    MESSAGE(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    MESSAGE(CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed"),
    MESSAGE(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "PTX JIT compiler library not found"),
    MESSAGE(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    MESSAGE(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    MESSAGE(CUDA_ERROR_SYSTEM_NOT_READY, "system not yet initialized"),
    MESSAGE(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
            "system has unsupported display driver / cuda driver combination"),
    MESSAGE(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static CUresult describe(CUresult code, bool name, const char **ret)
{
    *ret = NULL;
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++)
        if (messages[i].code == code)
            *ret = name ? messages[i].name : messages[i].text;
    return *ret ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name)
{
    return describe(code, true, name);
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    return describe(code, false, text);
}

CUresult cuDeviceGetCount(int *count)
{
    REQUIRE_DEVICE(0, count);
    *count = context_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    REQUIRE_DEVICE(ordinal, device);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *bus_id)
{
    unsigned bus, slot;

    REQUIRE_DEVICE(0, device && bus_id && sscanf(bus_id, "%*x:%x:%x", &bus, &slot) == 2);
    for (int i = 0; i < context_count; i++)
        if (contexts[i].gpu->bus == bus && contexts[i].gpu->slot == slot)
            return cuDeviceGet(device, i);
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    REQUIRE_DEVICE(device, value && attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    *value = (int)contexts[device].multiprocessors;
    return CUDA_SUCCESS;
}

/* EC2 allows no peer traffic over PCIe between the GPUs that have no NVLink. */
static bool can_reach(CUcontext context, CUcontext peer)
{
    return context != peer && driver.links && !driver_fault("no-peers", context->gpu) &&
           !driver_fault("no-peers", peer->gpu);
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    REQUIRE_DEVICE(peer, true);
    REQUIRE_DEVICE(device, can);
    *can = can_reach(&contexts[device], &contexts[peer]);
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    REQUIRE_CONTEXT(peer && !flags);
    REQUIRE(can_reach(current, peer), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    REQUIRE(!(current->peers >> peer->gpu->position & 1), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    current->peers |= 1U << peer->gpu->position;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    REQUIRE_DEVICE(device, context);
    REQUIRE(!driver_fault("gpu-lost", contexts[device].gpu), CUDA_ERROR_UNKNOWN);
    REQUIRE(!driver_fault("memory-full", contexts[device].gpu), CUDA_ERROR_OUT_OF_MEMORY);
    contexts[device].references++;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    REQUIRE_DEVICE(device, true);
    REQUIRE(contexts[device].references, CUDA_ERROR_INVALID_CONTEXT);
    contexts[device].references--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    REQUIRE_DEVICE(0, true);
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    REQUIRE_CONTEXT(true);
    driver_hang_on("cuda-hang", current->gpu);
    return CUDA_SUCCESS;
}

/* A module holds one kernel, so its handle and the function's both point to a PtxKernel. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    REQUIRE_CONTEXT(module && image);
    REQUIRE(dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_LAZY), CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
    PtxKernel *kernel = malloc(sizeof *kernel);
    if (!ptx_parse(image, kernel) || kernel->target > driver.capability) {
        free(kernel);
        return CUDA_ERROR_INVALID_PTX;
    }
    *module = (CUmodule)kernel;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    REQUIRE_CONTEXT(function && module && name);
    REQUIRE(strcmp(((PtxKernel *)module)->name, name) == 0, CUDA_ERROR_NOT_FOUND);
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    REQUIRE_CONTEXT(module);
    free(module);
    return CUDA_SUCCESS;
}
