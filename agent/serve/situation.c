#include "serve/situation.h"

#include "gpu/job.h"
#include "state/records.h"

bool situation_read(Situation *ret)
{
    Error not_yet = {0};
    if (plan_read(&ret->config, &ret->facts, &not_yet) < 0 ||
        timeline_read(&ret->timeline, &not_yet) < 0 || ret->timeline.count == 0)
        return false;
    ret->plan = plan_id(&ret->config);
    /* A new plan comes a moment before its timeline, and the last one's steps say nothing of it. */
    if (*ret->timeline.plan.text && !plan_id_equal(ret->timeline.plan, ret->plan)) {
        for (size_t i = 0; i < ret->timeline.count; i++)
            ret->timeline.steps[i].state = STEP_PENDING;
        ret->timeline.plan = ret->plan;
    }
    gate_read(&ret->timeline, &ret->gate);
    ret->gate_has_opened = state_is_marked(STATE_GATE_OPENED, ret->facts.instance_id);
    ret->expects_gpus = gpu_job_has_work(&(GpuJob){&ret->config.gpu, .facts = &ret->facts});
    if (ret->expects_gpus && gpu_inventory_read(&ret->checked, &not_yet) == 0) {
        AUTO_JSON cJSON *copy = gpu_inventory_to_json(&ret->checked);
        gpu_inventory_from_json(copy, &ret->inventory);
    }
    return true;
}

Error *situation_add_ailment(Situation *situation, const char *code, const char *reason,
                             Readiness readiness, bool withholds_gpus)
{
    Ailment *ailment = &situation->ailments[situation->ailment_count++];
    *ailment = (Ailment){code, reason, readiness, .withholds_gpus = withholds_gpus};
    return &ailment->cause;
}

void situation_clear(Situation *situation)
{
    config_clear(&situation->config);
    facts_clear(&situation->facts);
    gate_clear(&situation->gate);
    gpu_inventory_clear(&situation->checked);
    gpu_inventory_clear(&situation->inventory);
}
