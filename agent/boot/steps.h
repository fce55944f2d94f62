/* The boot's steps. Each runs in a thread of its own, looks before it acts, and can be repeated. */
#pragma once

#include "boot/boot.h"

/* Returned in place of 0 by a step that this config or machine has no use for. */
#define STEP_NOT_NEEDED 1

typedef int StepFunction(Boot *boot, int64_t deadline_ms, Error *err);

/* Weak until every step has been written: a missing one fails the boot. */
StepFunction step_config __attribute__((weak));
StepFunction step_environment __attribute__((weak));
StepFunction step_cluster __attribute__((weak));
StepFunction step_identity __attribute__((weak));
StepFunction step_disks __attribute__((weak));
StepFunction step_driver __attribute__((weak));
StepFunction step_toolkit __attribute__((weak));
StepFunction step_cuda __attribute__((weak));
StepFunction step_gpus __attribute__((weak));
StepFunction step_containerd __attribute__((weak));
StepFunction step_serve __attribute__((weak));
StepFunction step_images __attribute__((weak));
StepFunction step_kubelet __attribute__((weak));
StepFunction step_ready __attribute__((weak));
