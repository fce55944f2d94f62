/* The gate: the GPUs are first offered once every step that holds it has let go. */
#pragma once

#include "state/timeline.h"

typedef enum HoldState {
    HOLD_WAITING,
    HOLD_FAILED,
    HOLD_RELEASED,
} HoldState;

typedef struct Holder {
    const StepRecord *step;
    HoldState state;
    char *line; /* its progress, why it has failed, or what it has given up on; may be empty */
    bool binds; /* it withholds the free devices, though the gate has opened before */
} Holder;

typedef struct Gate {
    Holder holders[TIMELINE_STEP_LIMIT];
    size_t count;
} Gate;

/*
 * For a step with more to say than its state: a line of progress, or that work which outlasts it
 * has mended its failure. Any process may call.
 */
int gate_report(const char *step, const Config *config, HoldState state, const char *line,
                Error *err);
/* The same, for something that pods cannot do without even after the gate has opened. */
int gate_report_binding(const char *step, const Config *config, HoldState state, const char *line,
                        Error *err);

/* One holder from its step and its report, which may be NULL. No I/O. */
Holder gate_holder(const StepRecord *step, const cJSON *report, const PlanId *plan);
/* The holders point into the timeline. */
void gate_read(const Timeline *timeline, Gate *ret);
/* The holder that keeps it shut, a failed one first; or NULL. */
const Holder *gate_blocker(const Gate *gate);
/* The same among those that bind. */
const Holder *gate_binder(const Gate *gate);
void gate_clear(Gate *gate);
