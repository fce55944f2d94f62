#include "diagnose/doctor.h"

#include "diagnose/join.h"
#include "diagnose/user_data.h"
#include "diagnose/view.h"
#include "state/store.h"
#include "state/warnings.h"

static bool has_code(const Diagnostics *diagnostics, const char *code)
{
    for (size_t i = 0; i < diagnostics->count; i++) {
        if (text_equal(diagnostics->items[i].code, code))
            return true;
    }
    return false;
}

/* The kubelet's step is left out once its cause has been looked into afresh. */
static void add_steps(const Timeline *timeline, const Verdict *verdict, bool join_examined,
                      Diagnostics *diagnostics)
{
    Severity severity = verdict->readiness == READINESS_READY ? SEVERITY_WARNING : SEVERITY_ERROR;
    for (const StepRecord *step = timeline->steps; step < timeline->steps + timeline->count;
         step++) {
        AUTO_FREE char *code = xasprintf("%s-failed", step->name);
        bool is_told = has_code(&verdict->causes, code) ||
                       (join_examined && text_equal(step->name, "kubelet")) ||
                       (verdict->readiness == READINESS_FAILED && text_equal(step->name, "ready"));
        if (step->state == STEP_FAILED && !is_told)
            diagnostics_add(diagnostics, severity, code, (Origin){0}, step->error.fix, "%s",
                            step->error.message);
    }
}

/* That the node is waiting is worth saying only if nothing else explains why. */
static void add_verdict(const Timeline *timeline, const Verdict *verdict, Diagnostics *diagnostics)
{
    if (verdict->readiness != READINESS_FAILED && diagnostics_first_error(diagnostics))
        return;
    if (timeline->count == 0) {
        diagnostics_add(diagnostics, SEVERITY_ERROR, "not-finished", (Origin){0},
                        "see 'systemctl status gpuboot', or run 'gpuboot install'",
                        "the boot has not started");
        return;
    }
    for (size_t i = 0; i < verdict->causes.count; i++) {
        const Diagnostic *cause = &verdict->causes.items[i];
        diagnostics_add(diagnostics, SEVERITY_ERROR, cause->code, (Origin){0}, cause->fix, "%s",
                        cause->message);
    }
}

void doctor_examine(const Config *config, const Facts *facts, Diagnostics *diagnostics)
{
    Timeline timeline;
    AUTO_VERDICT Verdict verdict = {0};
    Error err = {0};
    if (store_check_versions(&err) < 0) {
        diagnostics_add(diagnostics, SEVERITY_ERROR, "later-state", (Origin){0}, err.fix, "%s",
                        err.message);
        return;
    }
    (void)timeline_read(&timeline, &err);
    bool has_tried = facts->node_name && timeline_step(&timeline, "kubelet")->state != STEP_PENDING;
    if (has_tried)
        join_diagnose(config, facts, diagnostics);
    else
        join_check_disks(diagnostics);
    view_read_verdict(&verdict);
    add_steps(&timeline, &verdict, diagnostics->count > 0 && has_tried, diagnostics);
    add_verdict(&timeline, &verdict, diagnostics);
    warnings_read(diagnostics);
    user_data_add_failures(diagnostics);
}

cJSON *doctor_to_json(const Diagnostics *diagnostics)
{
    cJSON *findings = cJSON_CreateObject();
    json_set(findings, "diagnostics", diagnostics_to_json(diagnostics));
    return findings;
}
