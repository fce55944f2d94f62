/* The four steps that make the GPUs fit for pods. */
#include "base/clock.h"
#include "boot/steps.h"
#include "gpu/cdi.h"
#include "gpu/checks.h"
#include "gpu/mps.h"
#include "nvidia/cuda_toolkit.h"
#include "nvidia/driver.h"
#include "nvidia/mig.h"
#include "nvidia/modules.h"
#include "nvidia/toolkit.h"
#include "state/records.h"

static bool any_has_passed(const GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code == 0)
            return true;
    }
    return false;
}

/* Fails with the first GPU's fault, after publishing those that have passed. */
static int gpus_bring_up(const GpuJob *job, Error *err)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    Error none_yet = {0};
    if (!job->first_join)
        (void)gpu_inventory_read(&inventory, &none_yet);
    /* With no GPU on offer no pod holds one, so they can be shared anew. */
    if (!any_has_passed(&inventory) &&
        (mps_stop(job->deadline_ms, err) < 0 || mig_set_up(job, err) < 0))
        return error_code(err);

    AUTO_KERNEL_DRIVER KernelDriver loaded = {0};
    modules_find_loaded(&loaded);
    checks_run(job, loaded.version, &inventory);
    AUTO_FREE char *toolkit = toolkit_version(job->deadline_ms);
    if (cdi_write(job->document, &inventory, toolkit, err) < 0 ||
        (mps_is_wanted(job->config) && any_has_passed(&inventory) &&
         mps_start(&inventory, gpu_sharing_of(job->config, NULL).replicas, job->deadline_ms, err) <
             0) ||
        (any_has_passed(&inventory) &&
         state_mark(STATE_GPUS_PASSED, job->facts->instance_id, err) < 0) ||
        gpu_inventory_publish(&inventory, err) < 0)
        return error_code(err);
    const GpuDevice *faulty = gpu_inventory_first_fault(&inventory);
    return faulty ? (*err = faulty->fault).code : 0;
}

static int run_gpu_step(GpuStep *step, const Boot *boot, int64_t deadline_ms, Error *err)
{
    GpuJob job = {&boot->config.gpu,
                  &boot->facts,
                  .document = &boot->config,
                  .first_join = boot->first_join,
                  .preparing = boot->options->preparing,
                  .start_ms = clock_now_ms(),
                  .deadline_ms = deadline_ms};
    if (!gpu_job_has_work(&job))
        return STEP_NOT_NEEDED;
    job.unproven =
        boot->first_join || (!boot->config.gpu.block_join &&
                             !state_is_marked(STATE_GPUS_PASSED, boot->facts.instance_id));
    AUTO_HARDWARE GpuHardware hardware = {0};
    gpu_job_look(&job, &hardware);
    int r = step(&job, err);
    return r == GPU_NOTHING_TO_DO ? STEP_NOT_NEEDED : r < 0 ? r : 0;
}

int step_driver(Boot *boot, int64_t deadline_ms, Error *err)
{
    return run_gpu_step(driver_bring_up, boot, deadline_ms, err);
}

int step_toolkit(Boot *boot, int64_t deadline_ms, Error *err)
{
    return run_gpu_step(toolkit_bring_up, boot, deadline_ms, err);
}

int step_cuda(Boot *boot, int64_t deadline_ms, Error *err)
{
    return run_gpu_step(cuda_toolkit_bring_up, boot, deadline_ms, err);
}

/* Another plugin that has taken the GPUs is as good as one that the document names. */
static int gpus_bring_up_for_their_plugin(const GpuJob *job, Error *err)
{
    GpuConfig config = *job->config;
    GpuJob own = *job;
    config.external_plugin |= state_is_marked(STATE_YIELDED, job->facts->instance_id);
    own.config = &config;
    return gpus_bring_up(&own, err);
}

int step_gpus(Boot *boot, int64_t deadline_ms, Error *err)
{
    return run_gpu_step(gpus_bring_up_for_their_plugin, boot, deadline_ms, err);
}
