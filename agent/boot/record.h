/* What a boot tells the world as it goes: the plan, the timeline, systemd and the console. */
#pragma once

#include "boot/context.h"

typedef struct BootRecord {
    const Boot *boot;
    /* A rerun with the same config leaves the steps that had passed as they are. */
    Timeline shown;
    bool plan_is_complete;
} BootRecord;

void record_open(BootRecord *ret, const Boot *boot);
/* Call it as a step ends. It publishes the plan if that step has added to it. */
int record_plan(BootRecord *record, const Timeline *run, StepId id, Error *err);
/* Call it after each change to one of this run's steps, under the scheduler's lock. */
void record_step(BootRecord *record, const Timeline *run, StepId id);
