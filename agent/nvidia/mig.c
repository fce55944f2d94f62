#include "nvidia/mig.h"

#include "base/clock.h"
#include "base/log.h"
#include "gpu/child.h"
#include "net/systemd.h"
#include "nvidia/daemons.h"
#include "state/records.h"

static int lay_out(const GpuJob *job, Error *err)
{
    const MigConfig *mig = &job->config->mig;
    AUTO_LIST StringList arguments = {0};
    AUTO_JSON cJSON *answer = NULL;
    list_add(&arguments, "gpu-partition");
    if (mig->fill)
        list_add(&arguments, "--fill");
    for (size_t i = 0; i < mig->profiles.count; i++)
        list_printf(&arguments, "--profile=%s", mig->profiles.items[i]);
    for (size_t i = 0; i < job->hardware->count; i++)
        list_add(&arguments, job->hardware->gpus[i].address);
    return gpu_child_run(&arguments, job->deadline_ms, &answer, err);
}

static int reboot_once(const GpuJob *job, Error *err)
{
    const char *instance_id = job->facts->instance_id;
    if (!job->first_join)
        return error_fix(err, "drain the node and reboot it; gpuboot reboots only before it joins");
    if (state_is_marked(STATE_REBOOTED_FOR_MIG, instance_id))
        return error_fix(err, "replace the instance; one reboot has not turned MIG on");
    log_console("rebooting once, to turn MIG on");
    if (state_mark(STATE_REBOOTED_FOR_MIG, instance_id, err) < 0 ||
        systemd_queue_start("reboot.target", err) < 0)
        return error_code(err);
    clock_sleep_ms(clock_left_ms(job->deadline_ms));
    (void)error_set(err, -ETIMEDOUT, "the reboot that turns MIG on has not come");
    return error_fix(err, "reboot the instance");
}

int mig_set_up(const GpuJob *job, Error *err)
{
    int r = lay_out(job, err);
    if (r == -EBUSY) {
        Error restart = {0};
        if (daemons_stop(job->deadline_ms, err) < 0)
            return error_code(err);
        r = lay_out(job, err);
        if (daemons_start(job, &restart) < 0 && r == 0)
            r = (*err = restart).code;
    }
    return r == -EBUSY || r == -ERESTART ? reboot_once(job, err) : r;
}
