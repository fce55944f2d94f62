/*
 * libcuda: memory, copies, kernels and their times. Each GPU is a small one, with 1 MiB free, whose
 * clock makes an instruction take so long that a minute of load is over in a moment.
 */
#include "cuda_context.h"
#include "ptx.h"

#include <stdlib.h>
#include <string.h>

#define FREE_MEMORY ((size_t)1 << 20)
#define STUCK_BYTE (FREE_MEMORY * 17 / 20)
#define INSTRUCTION_MS 0.4
#define HOST_BYTES_PER_MS 25e6
#define PEER_BYTES_PER_MS 250e6
#define FAULTY_MULTIPROCESSOR 11

struct CUevent_st {
    CUcontext context;
    bool is_recorded;
    double at_ms;
};

static Allocation *allocation_at(CUcontext context, uint64_t address)
{
    uint64_t index = (address >> OFFSET_BITS) - 1;

    return index < MAX_ALLOCATIONS ? &context->allocations[index] : NULL;
}

static unsigned char *memory_of(CUcontext context, uint64_t address, size_t size)
{
    const Allocation *allocation = allocation_at(context, address);
    uint64_t offset = address & ((1ULL << OFFSET_BITS) - 1);

    if (allocation && allocation->stuck)
        *allocation->stuck |= 0x10;
    return allocation && offset + size <= allocation->size ? allocation->bytes + offset : NULL;
}

static void *device_memory(uint64_t address, size_t size)
{
    return memory_of(current, address, size);
}

static size_t used_memory(void)
{
    size_t used = 0;

    for (int i = 0; i < MAX_ALLOCATIONS; i++)
        used += current->allocations[i].size;
    return used;
}

CUresult cuMemGetInfo(size_t *free_size, size_t *total)
{
    REQUIRE_CONTEXT(free_size && total);
    *free_size = FREE_MEMORY - used_memory();
    *total = (size_t)driver.memory_mib << 20;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    REQUIRE_CONTEXT(address && size);
    size_t used = used_memory();
    REQUIRE(size <= FREE_MEMORY - used, CUDA_ERROR_OUT_OF_MEMORY);
    for (CUdeviceptr i = 0; i < MAX_ALLOCATIONS; i++) {
        Allocation *allocation = &current->allocations[i];
        if (allocation->bytes)
            continue;
        allocation->bytes = malloc(size);
        allocation->size = size;
        memset(allocation->bytes, 0xa5, size); /* Device memory does not start as zeros. */
        if (used <= STUCK_BYTE && STUCK_BYTE < used + size &&
            driver_fault("stuck-bit", current->gpu))
            allocation->stuck = allocation->bytes + STUCK_BYTE - used;
        *address = (i + 1) << OFFSET_BITS;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr address)
{
    REQUIRE_CONTEXT(device_memory(address, 1));
    free(allocation_at(current, address)->bytes);
    *allocation_at(current, address) = (Allocation){0};
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **bytes, size_t size, unsigned flags)
{
    REQUIRE_CONTEXT(bytes && !(flags & ~CU_MEMHOSTALLOC_PORTABLE));
    REQUIRE(!driver_fault("no-pinned-memory", NULL), CUDA_ERROR_OUT_OF_MEMORY);
    /* The context owns it. */
    static void *pinned[MAX_ALLOCATIONS];
    static unsigned count;
    REQUIRE(count < MAX_ALLOCATIONS, CUDA_ERROR_OUT_OF_MEMORY);
    *bytes = pinned[count++] = malloc(size);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr target, unsigned char value, size_t size)
{
    REQUIRE_CONTEXT(device_memory(target, size));
    memset(device_memory(target, size), value, size);
    return CUDA_SUCCESS;
}

static void copy(unsigned char *target, const void *source, size_t size, double bytes_per_ms,
                 const char *slowing, const char *damaging)
{
    memcpy(target, source, size);
    if (driver_fault(damaging, current->gpu))
        target[size * 2 / 3] ^= 0x10;
    current->busy_ms += (double)size / bytes_per_ms * (driver_fault(slowing, current->gpu) ? 4 : 1);
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t size)
{
    REQUIRE_CONTEXT(source && size && device_memory(target, size));
    copy(device_memory(target, size), source, size, HOST_BYTES_PER_MS, "slow-host-copy",
         "bad-host-copy");
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t size)
{
    REQUIRE_CONTEXT(target && size && device_memory(source, size));
    driver_hang_on("cuda-hang", current->gpu);
    copy(target, device_memory(source, size), size, HOST_BYTES_PER_MS, "slow-host-copy",
         "wrong-result");
    return CUDA_SUCCESS;
}

/* Without access to the peer, the bytes go through the host. */
CUresult cuMemcpyPeer(CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from,
                      size_t size)
{
    REQUIRE_CONTEXT(to && from && size && memory_of(to, target, size) &&
                    memory_of(from, source, size));
    copy(memory_of(to, target, size), memory_of(from, source, size), size,
         from->peers >> to->gpu->position & 1 ? PEER_BYTES_PER_MS : HOST_BYTES_PER_MS / 2,
         "slow-peer-copy", "bad-peer-copy");
    return CUDA_SUCCESS;
}

/* As on a GPU, a kernel's fault shows only in the calls that follow its launch. */
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    REQUIRE_CONTEXT(function && arguments && grid_x && block_x && block_x <= MAX_BLOCK_THREADS);
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !stream && !extra,
            CUDA_ERROR_INVALID_VALUE);
    PtxMachine machine = {
        device_memory, current->multiprocessors,
        driver_fault("bad-multiprocessor", current->gpu) ? FAULTY_MULTIPROCESSOR : -1, 0};
    if (!ptx_run((PtxKernel *)function, grid_x, block_x, arguments, &machine))
        current->failure = CUDA_ERROR_ILLEGAL_ADDRESS;
    current->busy_ms += (double)machine.instructions * INSTRUCTION_MS / current->multiprocessors *
                        (driver_fault("slow-clock", current->gpu) ? 2 : 1);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    static struct CUevent_st events[4 * MAX_GPUS];
    static unsigned count;

    REQUIRE_CONTEXT(event && !flags);
    REQUIRE(count < sizeof events / sizeof *events, CUDA_ERROR_OUT_OF_MEMORY);
    *event = &events[count++];
    (*event)->context = current;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    REQUIRE_CONTEXT(!stream);
    REQUIRE(event && event->context == current, CUDA_ERROR_INVALID_HANDLE);
    event->is_recorded = true;
    event->at_ms = current->busy_ms;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    REQUIRE_CONTEXT(event);
    driver_hang_on("load-hangs", current->gpu);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
{
    REQUIRE_CONTEXT(ms);
    REQUIRE(start && end && start->is_recorded && end->is_recorded &&
                start->context == end->context,
            CUDA_ERROR_INVALID_HANDLE);
    *ms = (float)(end->at_ms - start->at_ms);
    return CUDA_SUCCESS;
}

/* The header gives that name to version 2. The library has both. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
    __attribute__((alias("cuEventElapsedTime_v2")));
