/* The boot's steps. Each runs in a thread of its own, looks before it acts, and can be repeated. */
#pragma once

#include "boot/context.h"

/* Returned in place of 0 by a step that this config or machine has no use for. */
#define STEP_NOT_NEEDED 1

typedef int StepFunction(Boot *boot, int64_t deadline_ms, Error *err);

typedef struct Step {
    StepFunction *run;
    unsigned needs;
    int64_t timeout_ms; /* 0 for a step whose work has deadlines of its own */
} Step;

extern const Step boot_steps[STEP_COUNT];

/* The step's row, less the edges that the config drops. */
unsigned step_needs(const Boot *boot, StepId id);

StepFunction step_config;
StepFunction step_cluster;
StepFunction step_identity;
StepFunction step_driver;
StepFunction step_toolkit;
StepFunction step_cuda;
StepFunction step_gpus;
StepFunction step_containerd;
StepFunction step_runtime;
StepFunction step_kubelet;
StepFunction step_ready;
