/* NVML's device handle, and the checks that every call on one starts with. */
#pragma once

#include "driver.h"

#include <nvml.h>

#pragma GCC visibility push(hidden)

struct nvmlDevice_st {
    Gpu *gpu;
    bool is_mig;
    unsigned gpu_instance;
    unsigned compute_instance;
};

nvmlDevice_t device_handle(const Gpu *gpu);
nvmlDevice_t device_mig_handle(const Gpu *gpu, unsigned gpu_instance, unsigned compute_instance);

/* Fails if NVML is not initialised, the handle is not one, or the GPU is lost. */
nvmlReturn_t device_check(nvmlDevice_t device);

#pragma GCC visibility pop

/* For a call that takes a GPU or a MIG device. `valid` judges its other arguments. */
#define REQUIRE_DEVICE(device, valid)                                                              \
    do {                                                                                           \
        nvmlReturn_t checked = device_check(device);                                               \
        REQUIRE(checked == NVML_SUCCESS, checked);                                                 \
        REQUIRE(valid, NVML_ERROR_INVALID_ARGUMENT);                                               \
    } while (0)

/* For a call that takes only a whole GPU. */
#define REQUIRE_GPU(device, valid) REQUIRE_DEVICE(device, !(device)->is_mig && (valid))
