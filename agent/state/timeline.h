/* Each step's state in this boot: what `init` publishes and `status` prints. */
#pragma once

#include "format/json.h"

typedef enum StepId {
    STEP_CONFIG,
    STEP_ENVIRONMENT,
    STEP_CLUSTER,
    STEP_IDENTITY,
    STEP_DISKS,
    STEP_DRIVER,
    STEP_TOOLKIT,
    STEP_CUDA,
    STEP_GPUS,
    STEP_CONTAINERD,
    STEP_RUNTIME,
    STEP_SERVE,
    STEP_IMAGES,
    STEP_KUBELET,
    STEP_READY,
    STEP_COUNT,
} StepId;

typedef enum StepState {
    STEP_PENDING,
    STEP_RUNNING,
    STEP_DONE,
    STEP_SKIPPED,
    STEP_FAILED,
} StepState;

typedef enum BootState {
    BOOT_BOOTING,
    BOOT_READY,
    BOOT_FAILED,
} BootState;

typedef struct StepRecord {
    StepState state;
    int64_t start_ms; /* since the machine booted; 0 until it starts */
    int64_t end_ms;
    bool critical; /* the boot would have ended sooner if this step had */
    Error error;   /* if it failed */
} StepRecord;

typedef struct Timeline {
    BootState state;
    StepRecord steps[STEP_COUNT];
} Timeline;

const char *step_name(StepId id);
const char *step_state_name(StepState state);
const char *boot_state_name(BootState state);
/* Done or skipped. */
bool step_passed(const StepRecord *record);

/* The object of `status --json`. */
cJSON *timeline_to_json(const Timeline *timeline);
int timeline_publish(const Timeline *timeline, Error *err);
/* Before `init` has published anything, every step is pending. */
int timeline_read(Timeline *ret, Error *err);
