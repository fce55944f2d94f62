#include "nvidia/mig.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "gpu/child.h"
#include "net/systemd.h"
#include "nvidia/daemons.h"
#include "nvidia/holders.h"
#include "state/records.h"

#define RESET_PATIENCE_MS (3 * SECOND_MS)

static int lay_out(const GpuJob *job, Error *err)
{
    const MigConfig *mig = &job->config->mig;
    AUTO_LIST StringList arguments = {0};
    AUTO_JSON cJSON *answer = NULL;
    list_add(&arguments, "gpu-partition");
    if (mig->profiles.count == 0)
        list_add(&arguments, "--off");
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

static int lay_out_alone(const GpuJob *given, Error *err)
{
    GpuJob job = *given;
    DriverHolders holders = {0};
    job.holders = &holders;
    /* The watcher of `serve` ends by itself, now that no GPU is published. */
    Retry retry = {.deadline_ms = clock_within(RESET_PATIENCE_MS, job.deadline_ms),
                   .longest_pause_ms = SECOND_MS};
    int r = holders_stop(&job, err);
    if (r == 0) {
        while ((r = lay_out(&job, err)) == -EBUSY && retry_wait(&retry))
            continue;
    }
    holders_resume(&job);
    /* The checks that follow need fabric manager, whose start is only queued so far. */
    Error restart = {0};
    return daemons_start(&job, &restart) < 0 && r == 0 ? (*err = restart).code : r;
}

int mig_set_up(const GpuJob *job, Error *err)
{
    if (job->config->mig.profiles.count == 0 &&
        !state_is_marked(STATE_MIG_TO_UNDO, job->facts->instance_id))
        return 0;
    int r = lay_out(job, err);
    if (r == -EBUSY)
        r = lay_out_alone(job, err);
    if (r == -EBUSY || r == -ERESTART)
        return reboot_once(job, err);
    return r < 0 ? r : file_remove(state_path(STATE_MIG_TO_UNDO), err);
}
