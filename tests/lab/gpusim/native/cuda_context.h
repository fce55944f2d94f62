/* CUDA's context, and the checks that every call starts with. */
#pragma once

#include "driver.h"

#include <cuda.h>

#define REQUIRE_DEVICE(device, valid)                                                              \
    do {                                                                                           \
        REQUIRE(context_count, CUDA_ERROR_NOT_INITIALIZED);                                        \
        REQUIRE((device) >= 0 && (device) < context_count, CUDA_ERROR_INVALID_DEVICE);             \
        REQUIRE(valid, CUDA_ERROR_INVALID_VALUE);                                                  \
    } while (0)

#define REQUIRE_CONTEXT(valid)                                                                     \
    do {                                                                                           \
        REQUIRE(context_count, CUDA_ERROR_NOT_INITIALIZED);                                        \
        REQUIRE(current && current->references, CUDA_ERROR_INVALID_CONTEXT);                       \
        REQUIRE(current->failure == CUDA_SUCCESS, current->failure);                               \
        REQUIRE(valid, CUDA_ERROR_INVALID_VALUE);                                                  \
    } while (0)

enum {
    MAX_ALLOCATIONS = 16,
    MAX_BLOCK_THREADS = 1024,
    /* A device address is an allocation's number above an offset, so the host cannot follow it. */
    OFFSET_BITS = 40,
};

typedef struct Allocation {
    unsigned char *bytes;
    size_t size;
    unsigned char *stuck; /* a byte with a bit that is always set, or NULL */
} Allocation;

/* A device and its primary context. */
struct CUctx_st {
    const Gpu *gpu;
    char uuid[TEXT_SIZE];
    unsigned multiprocessors;
    unsigned references;
    unsigned peers;   /* a bit for each position that it has been given access to */
    double busy_ms;   /* the GPU's own clock, which only work moves */
    CUresult failure; /* A kernel's failure sticks to its context. */
    Allocation allocations[MAX_ALLOCATIONS];
};

#pragma GCC visibility push(hidden)

extern int context_count;
extern _Thread_local CUcontext current;

#pragma GCC visibility pop
