/* Each step's state: what `init` publishes, `serve` judges and `status` prints. */
#pragma once

#include "format/json.h"
#include "state/plan.h"

#define TIMELINE_STEP_LIMIT 32
#define STEP_WORD_SIZE 32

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
    char name[STEP_WORD_SIZE];
    /* From the step's row; empty where that has none. */
    char waiting_reason[STEP_WORD_SIZE];
    char failure_reason[STEP_WORD_SIZE];
    StepState state;
    int64_t start_ms; /* since the machine booted; 0 until it starts */
    int64_t end_ms;
    bool critical; /* the boot would have ended sooner if this step had */
    Error error;   /* if it failed */
} StepRecord;

typedef struct Timeline {
    BootState state;
    PlanId plan;        /* that these steps work on; empty before there is one, and in 0.1.0's */
    pid_t pid;          /* of its writer; 0 in 0.1.0's */
    int64_t updated_ms; /* likewise */
    size_t count;       /* 0 before `init` has published anything */
    StepRecord steps[TIMELINE_STEP_LIMIT];
} Timeline;

const char *step_state_name(StepState state);
const char *boot_state_name(BootState state);
/* Done or skipped. */
bool step_passed(const StepRecord *record);
/* Done or failed. */
bool step_has_run(const StepRecord *record);
/* Passed or failed. */
bool step_has_ended(const StepRecord *record);

/* Both reasons may be NULL. */
StepRecord *timeline_add(Timeline *timeline, const char *name, const char *waiting_reason,
                         const char *failure_reason);
/* A step that the timeline lacks is pending. */
const StepRecord *timeline_step(const Timeline *timeline, const char *name);
/* Whether the `init` that writes it is still running its steps. */
bool timeline_is_under_way(const Timeline *timeline);

/* The object of `status --json`. */
cJSON *timeline_to_json(const Timeline *timeline);
int timeline_publish(const Timeline *timeline, Error *err);
int timeline_read(Timeline *ret, Error *err);

/* Saves it as the boot's own, unless there is one already. */
int timeline_keep_as_boot(const Timeline *timeline, Error *err);
/* end_ms is 0 while the wait lasts. */
int timeline_publish_scripts(int64_t start_ms, int64_t end_ms, Error *err);
/*
 * Turns the latest run's timeline into the one for people: the wait for scripts, then the boot's
 * own steps, of which a later run replaces only those that are running or have failed.
 */
void timeline_for_display(Timeline *timeline);
