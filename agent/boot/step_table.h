/* The whole boot. A step is its row here, and a function step_NAME in a file of its own. */
#pragma once

#include "base/clock.h"
#include "types/verdict.h"

#define STEP_BIT(id) (1U << (id))
#define NEEDS(id) STEP_BIT(STEP_##id)

/*
 * Each row has the id, the name, the steps that it needs, which stand above it, and its minutes (0
 * if its work has deadlines of its own). Any other member of Step may follow.
 */
/* clang-format off */
#define BOOT_STEPS(STEP) \
    STEP(CONFIG, config, 0, 2, .prepares = true) \
    STEP(ENVIRONMENT, environment, NEEDS(CONFIG), 2, .prepares = true) \
    STEP(CLUSTER, cluster, NEEDS(ENVIRONMENT), 3) \
    STEP(IDENTITY, identity, NEEDS(ENVIRONMENT), 3) \
    STEP(DISKS, disks, NEEDS(ENVIRONMENT), 10) \
    STEP(DRIVER, driver, NEEDS(ENVIRONMENT), 45, .prepares = true, \
         .failure_reason = REASON_INSTALL_FAILED) \
    STEP(TOOLKIT, toolkit, NEEDS(ENVIRONMENT), 45, .prepares = true, \
         .failure_reason = REASON_INSTALL_FAILED) \
    /* It waits for the driver, so that nothing is installed for one that cannot run it. */ \
    STEP(CUDA, cuda, NEEDS(DRIVER), 45, .prepares = true, .failure_reason = REASON_INSTALL_FAILED) \
    STEP(GPUS, gpus, NEEDS(DRIVER) | NEEDS(TOOLKIT) | NEEDS(CUDA), 10, \
         .failure_reason = REASON_GPU_UNHEALTHY) \
    STEP(CONTAINERD, containerd, NEEDS(DISKS), 3, .prepares = true) \
    /* It has work only where the toolkit came after containerd had started. */ \
    STEP(RUNTIME, runtime, NEEDS(TOOLKIT) | NEEDS(CONTAINERD), 3, \
         .failure_reason = REASON_INSTALL_FAILED) \
    STEP(EFA, efa, NEEDS(IDENTITY) | NEEDS(DRIVER), 2, .failure_reason = REASON_GPU_UNHEALTHY) \
    /* These two also stand before the GPUs that have passed while others have failed. */ \
    STEP(CONTAINER, container, NEEDS(GPUS) | NEEDS(RUNTIME) | NEEDS(EFA), 4, \
         .forgives = NEEDS(GPUS) | NEEDS(EFA), \
         .waiting_reason = REASON_INSTALLING, .failure_reason = REASON_INSTALL_FAILED) \
    STEP(CHECKS, checks, NEEDS(CONTAINER), 0, \
         .waiting_reason = REASON_INSTALLING, .failure_reason = "CheckFailed") \
    STEP(SERVE, serve, NEEDS(DISKS), 2) \
    STEP(IMAGES, images, NEEDS(CONTAINERD), 0, .prepares = true, \
         .waiting_reason = "PullingImages", .failure_reason = "ImageUnavailable") \
    STEP(MODELS, models, NEEDS(DISKS), 0, .prepares = true, \
         .waiting_reason = "FetchingModels", .failure_reason = "ModelUnavailable") \
    STEP(KUBELET, kubelet, NEEDS(CLUSTER) | NEEDS(IDENTITY) | NEEDS(CONTAINERD) | NEEDS(SERVE) | \
         NEEDS(GPUS) | NEEDS(RUNTIME) | NEEDS(EFA) | NEEDS(CHECKS), 6) \
    STEP(READY, ready, /* every other */ NEEDS(READY) - 1, 5)
/* clang-format on */

#define STEP_ID(id, ...) STEP_##id,
typedef enum StepId {
    BOOT_STEPS(STEP_ID) STEP_COUNT
} StepId;
