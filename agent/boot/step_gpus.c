/* The four steps that make the GPUs fit for pods. */
#include "base/clock.h"
#include "base/log.h"
#include "boot/proofs.h"
#include "boot/steps.h"
#include "gpu/cdi.h"
#include "gpu/checks.h"
#include "gpu/deep.h"
#include "gpu/mps.h"
#include "nvidia/cuda_toolkit.h"
#include "nvidia/driver.h"
#include "nvidia/mig.h"
#include "nvidia/modules.h"
#include "nvidia/toolkit.h"
#include "offer/pod_resources.h"
#include "state/offerer.h"
#include "state/records.h"
#include "state/warnings.h"

/* Another plugin could give a GPU to a pod as soon as the node has joined. */
static bool may_load(const GpuJob *job)
{
    if (!job->unproven || (!job->config->block_join && !offerer_is_gpuboot(job->config->offerer)))
        return false;
    /* The node may have run pods before it had gpuboot. */
    Error err = {0};
    if (pod_resources_check_no_gpu_is_held(config_kubelet_flag(job->document, "root-dir"), &err) ==
            0 &&
        deep_check_idle(job->hardware, job->deadline_ms, &err) != -EBUSY)
        return true;
    warning_publish(
        "GpuWarning",
        "the deep checks have not run, since %s; %s, and run 'gpuboot gpu-probe --depth deep'",
        err.message, err.fix);
    return false;
}

/*
 * With `deep`, each GPU takes the load once. Its results are kept, so that one which has failed
 * cannot slip through on a later try.
 */
static int run_checks(const GpuJob *job, const char *module_version, bool is_idle,
                      GpuInventory *inventory, Error *err)
{
    bool is_deep = job->config->health.is_deep;
    ProbeChanges changes = mps_is_wanted(job->config) ? PROBE_SET_UP_MPS : PROBE_SET_UP;
    AUTO_JSON cJSON *results =
        is_deep ? state_load(STATE_LOAD_RESULTS, job->facts->instance_id) : NULL;
    if (is_deep && is_idle && may_load(job)) {
        checks_run(job, module_version, PROBE_SET_UP, inventory);
        deep_results_drop_unfinished(results);
        if (!deep_results_apply(results, inventory)) {
            log_info("putting the GPUs under load for a minute");
            deep_run(inventory, job->deadline_ms);
            cJSON_Delete(results);
            results = deep_results_to_json(inventory);
            if (state_save(STATE_LOAD_RESULTS, job->facts->instance_id, results, err) < 0)
                return error_code(err);
        }
        /* The load may have left ECC errors or XIDs. */
        gpu_inventory_clear(inventory);
    }
    checks_run(job, module_version, changes, inventory);
    (void)deep_results_apply(results, inventory);
    return 0;
}

/* Fails with the first GPU's fault, after publishing those that have passed. */
static int gpus_bring_up(const GpuJob *job, Error *err)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    Error none_yet = {0};
    if (!job->first_join)
        (void)gpu_inventory_read(&inventory, &none_yet);
    /* With no GPU on offer no pod holds one, so they can be shared anew. */
    bool is_idle = !gpu_inventory_any_has_passed(&inventory);
    if (is_idle && (mps_stop(job->deadline_ms, err) < 0 || mig_set_up(job, err) < 0))
        return error_code(err);

    AUTO_KERNEL_DRIVER KernelDriver loaded = {0};
    AUTO_INVENTORY GpuInventory offered = {0};
    AUTO_JSON cJSON *before = gpu_inventory_to_json(&inventory);
    gpu_inventory_from_json(before, &offered);
    modules_find_loaded(&loaded);
    if (run_checks(job, loaded.version, is_idle, &inventory, err) < 0)
        return error_code(err);
    checks_judge(&job->config->health, &offered, &inventory);
    AUTO_FREE char *toolkit = toolkit_version(job->deadline_ms);
    if (cdi_write(job->document, &inventory, toolkit, err) < 0 ||
        (mps_is_wanted(job->config) && gpu_inventory_any_has_passed(&inventory) &&
         mps_start(&inventory, gpu_sharing_of(job->config, NULL).replicas, job->deadline_ms, err) <
             0) ||
        (gpu_inventory_any_has_passed(&inventory) &&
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
    job.unproven = boot_gpus_are_unproven(boot);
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
    config.offerer = offerer_in_force(&config, job->facts->instance_id);
    own.config = &config;
    return gpus_bring_up(&own, err);
}

int step_gpus(Boot *boot, int64_t deadline_ms, Error *err)
{
    AUTO_INVENTORY GpuInventory offered = {0};
    Error none_yet = {0};
    (void)gpu_inventory_read(&offered, &none_yet);
    if (!gpu_inventory_any_has_passed(&offered) && proofs_announce(boot, err) < 0)
        return error_code(err);
    return run_gpu_step(gpus_bring_up_for_their_plugin, boot, deadline_ms, err);
}
