#include "gpu/checks.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "catalog/cuda_versions.h"
#include "gpu/child.h"
#include "gpu/cuda.h"
#include "gpu/siblings.h"

/* Counted from fabric manager's start. Training the links takes well under a minute. */
#define FABRIC_TIMEOUT_MS (2 * MINUTE_MS)

typedef struct Check {
    const GpuJob *job;
    ProbeChanges changes;
    size_t position;
    GpuInventory found; /* with one GPU, if the child has answered */
    Error fault;
    pthread_t thread;
    bool has_thread;
} Check;

static void *run_check(void *context)
{
    Check *check = context;
    const GpuJob *job = check->job;
    AUTO_LIST StringList arguments = {0};
    AUTO_JSON cJSON *answer = NULL;
    list_add(&arguments, "gpu-probe");
    if (check->changes != PROBE_READ_ONLY)
        list_add(&arguments, check->changes == PROBE_SET_UP_MPS ? "--for-mps" : "--set-up");
    for (size_t i = 0; i < job->config->health.ignored_xids.count; i++)
        list_printf(&arguments, "--ignore-xid=%s", job->config->health.ignored_xids.items[i]);
    list_add(&arguments, job->hardware->gpus[check->position].address);

    /* Nothing announces the fabric, and a process in which CUDA has failed once stays failed. */
    Retry fabric = {.deadline_ms = job->deadline_ms,
                    .patience_ms = FABRIC_TIMEOUT_MS,
                    .first_pause_ms = 250,
                    .longest_pause_ms = 2000};
    Retry start = {job->deadline_ms, .max_attempts = CUDA_START_ATTEMPTS};
    int r;
    do
        r = gpu_child_run(&arguments, job->deadline_ms, &answer, &check->fault);
    while ((r == -EAGAIN && retry_wait(&fabric)) || (r == -EINTR && retry_wait(&start)));
    if (r == 0)
        check->fault = (Error){0};
    gpu_inventory_from_json(answer, &check->found);
    return NULL;
}

static void compare_versions(const GpuJob *job, const char *module_version,
                             const GpuInventory *found, Error *fault)
{
    const char *wanted = job->config->cuda.version;
    if (!text_equal(module_version, found->driver_version)) {
        (void)error_set(fault, -EIO, "version mismatch: the module is %s, the libraries are %s",
                        module_version ? module_version : "absent", found->driver_version);
        (void)error_fix(fault, "reboot, or set gpu.driver.version to install one whole driver");
    } else if (job->unproven && !cuda_runs_under(wanted, found->cuda_version)) {
        (void)error_set(fault, -EINVAL, "driver %s is too old for CUDA %s: it runs up to %s",
                        found->driver_version, wanted, found->cuda_version);
        (void)error_fix(fault, "ask for a newer gpu.driver.version, or lower gpu.cuda.version");
    }
}

static void name_devices(GpuDevice *gpu, size_t position)
{
    gpu->cdi_name = xasprintf(GPU_CDI_KIND "=%zu", position);
    for (size_t i = 0; i < gpu->mig_count; i++)
        gpu->mig_devices[i].cdi_name = xasprintf(GPU_CDI_KIND "=%zu:%zu", position, i);
}

static void take_result(Check *check, const char *module_version, GpuInventory *inventory)
{
    const PciGpu *pci = &check->job->hardware->gpus[check->position];
    GpuDevice *gpu = &inventory->gpus[check->position];
    GpuInventory *found = &check->found;
    if (check->fault.code == 0 && check->changes != PROBE_READ_ONLY)
        compare_versions(check->job, module_version, found, &check->fault);
    if (!inventory->driver_version && found->driver_version) {
        inventory->driver_version = TAKE(found->driver_version);
        inventory->cuda_version = TAKE(found->cuda_version);
        inventory->library_path = TAKE(found->library_path);
    }
    gpu_device_clear(gpu);
    *gpu = found->count > 0 ? found->gpus[--found->count] : (GpuDevice){0};
    gpu_inventory_clear(found);

    name_devices(gpu, check->position);
    gpu->address = xstrdup(pci->address);
    gpu->numa_node = pci->numa_node;
    gpu->display = pci->display;
    gpu->vgpu = check->job->model && check->job->model->vgpu_subsystem;
    gpu->fault = check->fault;
    if (gpu->fault.code < 0)
        (void)error_wrap(&gpu->fault, "GPU %zu (%s)", check->position, pci->address);
}

/* In a child of its own, since one sick GPU would hang the checks of all that asked about it. */
static void compare_siblings(const GpuJob *job, GpuInventory *inventory)
{
    AUTO_LIST StringList arguments = {0};
    AUTO_JSON cJSON *answer = NULL;
    Error err = {0};
    list_add(&arguments, "gpu-pairs");
    for (size_t i = 0; i < inventory->count; i++) {
        if (siblings_include(&inventory->gpus[i]))
            list_add(&arguments, inventory->gpus[i].address);
    }
    if (arguments.count > 2 && gpu_child_run(&arguments, job->deadline_ms, &answer, &err) < 0)
        log_warning("the GPUs' topology is unknown: %s", err.message);
    siblings_judge(job->type, json_member(answer, "pairs"), inventory);
}

void checks_judge(const HealthConfig *health, const GpuInventory *before, GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        GpuDevice *gpu = &inventory->gpus[i];
        bool had_passed = i < before->count && before->gpus[i].fault.code == 0;
        if (!had_passed && gpu->fault.code == 0 &&
            results_judge(&gpu->results, health->is_strict, &gpu->fault) < 0)
            (void)error_wrap(&gpu->fault, "GPU %zu (%s)", i, gpu->address);
    }
}

void checks_run(const GpuJob *job, const char *module_version, ProbeChanges changes,
                GpuInventory *inventory)
{
    size_t present = job->hardware->count;
    size_t expected =
        job->type && (size_t)job->type->count > present ? (size_t)job->type->count : present;
    AUTO_FREE Check *checks = xcalloc(present + 1, sizeof(*checks));
    while (inventory->count < expected) {
        GpuDevice *gpu = ARRAY_APPEND(inventory->gpus, inventory->count);
        name_devices(gpu, inventory->count - 1);
        gpu->fault.code = -ENODEV;
        (void)gpu_job_check_count(job, &gpu->fault);
    }
    if (!inventory->gpus)
        return;
    for (size_t i = 0; i < present; i++) {
        if (inventory->gpus[i].fault.code == 0)
            continue;
        checks[i] = (Check){job, changes, .position = i};
        checks[i].has_thread = pthread_create(&checks[i].thread, NULL, run_check, &checks[i]) == 0;
    }
    bool has_news = false;
    for (Check *check = checks; check < checks + present; check++) {
        has_news |= check->job != NULL;
        if (check->has_thread)
            pthread_join(check->thread, NULL);
        else if (check->job)
            (void)run_check(check);
        if (check->job)
            take_result(check, module_version, inventory);
    }
    if (has_news)
        compare_siblings(job, inventory);
}
