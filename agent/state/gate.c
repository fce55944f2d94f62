#include "state/gate.h"

#include "state/store.h"

static const char *const state_names[] = {"waiting", "failed", "released"};

static int write_report(const char *step, const Config *config, HoldState state, const char *line,
                        bool binds, Error *err)
{
    AUTO_FREE char *path = xasprintf(HOLD_PATH_PREFIX "%s.json", step);
    AUTO_JSON cJSON *report = cJSON_CreateObject();
    json_set_string(report, "plan", plan_id(config).text);
    json_set_string(report, "state", state_names[state]);
    json_set_string(report, "line", line);
    if (binds)
        cJSON_AddTrueToObject(report, "binds");
    return store_write(path, report, 0644, err);
}

int gate_report(const char *step, const Config *config, HoldState state, const char *line,
                Error *err)
{
    return write_report(step, config, state, line, false, err);
}

int gate_report_binding(const char *step, const Config *config, HoldState state, const char *line,
                        Error *err)
{
    return write_report(step, config, state, line, state != HOLD_RELEASED, err);
}

Holder gate_holder(const StepRecord *step, const cJSON *report, const PlanId *plan)
{
    /* 0.1.0's timeline names no plan. What binds goes on doing so until its step has looked again.
     */
    bool stands = json_bool(report, "binds", false) && !step_passed(step);
    if (*plan->text && !stands && !text_equal(json_string(report, "plan"), plan->text))
        report = NULL;
    const char *said = json_string(report, "state"), *line = json_string(report, "line");
    HoldState reported = text_equal(said, state_names[HOLD_RELEASED]) ? HOLD_RELEASED
                         : text_equal(said, state_names[HOLD_FAILED]) ? HOLD_FAILED
                                                                      : HOLD_WAITING;
    bool binds = json_bool(report, "binds", false);
    if (step->state == STEP_FAILED && reported == HOLD_WAITING)
        return (Holder){step, HOLD_FAILED,
                        xasprintf("%s; %s", step->error.message, step->error.fix), binds};
    /* A step that has passed once stays so in the timeline while it runs again. */
    if (binds && line)
        return (Holder){step, reported, xstrdup(line), binds};
    if (step_passed(step) && reported == HOLD_WAITING)
        return (Holder){step, HOLD_RELEASED, .line = xstrdup("")};
    return (Holder){step, step_passed(step) ? HOLD_RELEASED : reported,
                    .line =
                        line ? xstrdup(line) : xasprintf("Waiting for the step %s", step->name)};
}

void gate_read(const Timeline *timeline, Gate *ret)
{
    for (const StepRecord *step = timeline->steps; step < timeline->steps + timeline->count;
         step++) {
        if (!*step->waiting_reason)
            continue;
        AUTO_FREE char *path = xasprintf(HOLD_PATH_PREFIX "%s.json", step->name);
        AUTO_JSON cJSON *report = NULL;
        Error none = {0};
        (void)store_read(path, &report, &none);
        ret->holders[ret->count++] = gate_holder(step, report, &timeline->plan);
    }
}

static const Holder *find_blocker(const Gate *gate, bool must_bind)
{
    const Holder *waiting = NULL;
    for (const Holder *holder = gate->holders; holder < gate->holders + gate->count; holder++) {
        if (must_bind && !holder->binds)
            continue;
        if (holder->state == HOLD_FAILED)
            return holder;
        if (holder->state == HOLD_WAITING && !waiting)
            waiting = holder;
    }
    return waiting;
}

const Holder *gate_blocker(const Gate *gate)
{
    return find_blocker(gate, false);
}

const Holder *gate_binder(const Gate *gate)
{
    return find_blocker(gate, true);
}

void gate_clear(Gate *gate)
{
    while (gate->count > 0)
        free(gate->holders[--gate->count].line);
}
