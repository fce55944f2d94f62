#include "serve/judge.h"

bool judge_gate_is_open(const Situation *situation)
{
    return situation->unreadable.code == 0 &&
           (!situation->expects_gpus || situation->inventory.count > 0) &&
           (situation->gate_has_opened || !gate_blocker(&situation->gate));
}

static bool judge_faults(const Situation *situation, Verdict *ret)
{
    for (size_t i = 0; i < situation->inventory.count; i++) {
        const Error *fault = gpu_device_any_fault(&situation->inventory.gpus[i]);
        const char *code = situation->checked.gpus[i].fault.code ? "gpus-failed" : "gpu-unhealthy";
        if (fault && ret->reason)
            verdict_add_cause(ret, code, fault);
        else if (fault)
            verdict_set(ret, READINESS_FAILED, REASON_GPU_UNHEALTHY, code, fault);
    }
    if (ret->reason && situation->config.gpu.health.withdraws_node &&
        offerer_is_gpuboot(situation->config.gpu.offerer))
        verdict_add_sentence(ret, "All of the node's GPUs are withdrawn", "");
    return ret->reason;
}

static bool judge_steps(const Situation *situation, Verdict *ret)
{
    const Timeline *timeline = &situation->timeline;
    for (const StepRecord *step = timeline->steps; step < timeline->steps + timeline->count;
         step++) {
        if (step->state != STEP_FAILED || !*step->failure_reason || *step->waiting_reason)
            continue;
        AUTO_FREE char *code = xasprintf("%s-failed", step->name);
        verdict_set(ret, READINESS_FAILED, step->failure_reason, code, &step->error);
        return true;
    }
    if (!situation->expects_gpus || situation->inventory.count > 0)
        return false;
    verdict_set(ret, READINESS_WAITING, REASON_INSTALLING, "not-finished",
                &(Error){.message = "Setting up the NVIDIA driver and checking the GPUs"});
    return true;
}

static bool judge_gate(const Situation *situation, Verdict *ret)
{
    const Gate *gate = &situation->gate;
    const Holder *blocker = situation->gate_has_opened ? gate_binder(gate) : gate_blocker(gate);
    if (!blocker)
        return false;
    const StepRecord *step = blocker->step;
    bool failed = blocker->state == HOLD_FAILED;
    *ret = (Verdict){
        failed ? READINESS_FAILED : READINESS_WAITING,
        xstrdup(failed && *step->failure_reason ? step->failure_reason : step->waiting_reason),
        .message = xstrdup(blocker->line)};
    for (const Holder *other = gate->holders; other < gate->holders + gate->count; other++) {
        if (other != blocker)
            verdict_add_sentence(ret, other->line, "");
    }
    AUTO_FREE char *code = failed ? xasprintf("%s-failed", step->name) : xstrdup("not-finished");
    if (failed)
        diagnostics_add_sentence(&ret->causes, SEVERITY_ERROR, code, blocker->line);
    else
        diagnostics_add(&ret->causes, SEVERITY_ERROR, code, (Origin){0}, VERDICT_WAIT_FIX, "%s",
                        blocker->line);
    return true;
}

/* The first of the gravest. */
static bool judge_ailments(const Situation *situation, Verdict *ret)
{
    const Ailment *worst = NULL;
    for (size_t i = 0; i < situation->ailment_count; i++) {
        if (!worst || situation->ailments[i].readiness > worst->readiness)
            worst = &situation->ailments[i];
    }
    if (worst)
        verdict_set(ret, worst->readiness, worst->reason, worst->code, &worst->cause);
    return worst;
}

static Verdict describe_ready(const Situation *situation)
{
    const GpuInventory *inventory = &situation->inventory;
    Verdict verdict = {READINESS_READY, .reason = xstrdup(REASON_READY)};
    verdict.message = inventory->count > 0
                          ? xasprintf("%zu x %s passed the checks, on driver %s", inventory->count,
                                      inventory->gpus[0].product, inventory->driver_version)
                          : xstrdup("The node is up, with no GPUs for gpuboot to look after");
    /* Progress is left out, since a ready Node is patched for each change of its message. */
    for (size_t i = 0; i < situation->gate.count; i++) {
        if (situation->gate.holders[i].state != HOLD_WAITING)
            verdict_add_sentence(&verdict, situation->gate.holders[i].line, "");
    }
    return verdict;
}

Verdict judge_situation(const Situation *situation)
{
    Verdict verdict = {0};
    if (situation->unreadable.code < 0)
        verdict_set(&verdict, READINESS_FAILED, REASON_INSTALL_FAILED, "later-state",
                    &situation->unreadable);
    else if (!judge_faults(situation, &verdict) && !judge_steps(situation, &verdict) &&
             !judge_gate(situation, &verdict) && !judge_ailments(situation, &verdict))
        return describe_ready(situation);
    return verdict;
}

void judge_against_node(Verdict *verdict, const NodeProgress *node)
{
    if (verdict->readiness == READINESS_UNKNOWN) {
        verdict->readiness = node->shows_ready ? READINESS_READY : READINESS_WAITING;
        text_replace(&verdict->reason, node->shows_ready ? REASON_READY : REASON_INSTALLING);
        if (node->shows_ready)
            diagnostics_clear(&verdict->causes);
    } else if (verdict->readiness == READINESS_READY && !node->shows_ready) {
        const Error untold = {.message = "The Node has not been told yet"};
        const Error absent = {.message = "The cluster has no such Node",
                              .fix = "if that lasts, 'gpuboot doctor' finds the cause"};
        verdict_set(verdict, READINESS_WAITING, REASON_INSTALLING, "not-finished",
                    node->obstacle.code ? &node->obstacle
                    : node->registered  ? &untold
                                        : &absent);
    }
}
