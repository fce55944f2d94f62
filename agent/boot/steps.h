/* The boot's steps. Each runs in a thread of its own, looks before it acts, and can be repeated. */
#pragma once

#include <limits.h>

#include "boot/context.h"

/* From a step that this config or machine has no use for. No other call returns this much. */
#define STEP_NOT_NEEDED INT_MAX

typedef int StepFunction(Boot *boot, int64_t deadline_ms, Error *err);

typedef struct Step {
    const char *name;
    StepFunction *run;
    unsigned needs;
    int minutes;
    unsigned forgives; /* those of its needs that may also have failed */
    bool prepares;     /* `prepare` runs it too */
    /* With this, the step holds the gate, and it is the Node's reason meanwhile. */
    const char *waiting_reason;
    /* The Node's reason if the step fails; for one that holds the gate, until that has opened. */
    const char *failure_reason;
} Step;

extern const Step boot_steps[STEP_COUNT];

/* The step's row, less the edges that the config drops. */
unsigned step_needs(const Boot *boot, StepId id);
bool step_is_omitted(const BootOptions *options, StepId id);
/* STEP_BITs of those that hold the gate, and that the join never waits for. */
unsigned steps_of_downloads(void);
/* Every step, pending, at the index of its id. */
void steps_blank_timeline(Timeline *ret);

#define STEP_DECLARATION(id, name, ...) StepFunction step_##name;
BOOT_STEPS(STEP_DECLARATION)
