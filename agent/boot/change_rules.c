#include "boot/change_rules.h"

#include "base/clock.h"
#include "base/file.h"
#include "boot/idle_gpus.h"
#include "boot/taint_changes.h"
#include "net/systemd.h"
#include "node/disks.h"
#include "nvidia/driver.h"
#include "offer/pod_resources.h"
#include "state/node_report.h"
#include "state/records.h"

#define NEVER_FIX "replace the node, or take the change back"

/* With another value the kubelet exits, or takes itself for another node. */
static const struct {
    const char *flag;
    const char *key;        /* in kubelet.config */
    const char *state_file; /* if it is only this file, in the kubelet's directory, that binds it */
} bound_settings[] = {
    {"hostname-override", NULL, NULL},
    {"root-dir", NULL, NULL},
    {"provider-id", "providerID", NULL},
    {"cpu-manager-policy", "cpuManagerPolicy", "cpu_manager_state"},
    {"memory-manager-policy", "memoryManagerPolicy", "memory_manager_state"},
};

static const char *bound_value(const Config *config, size_t index)
{
    const char *key = bound_settings[index].key;
    const char *value = config_kubelet_flag(config, bound_settings[index].flag);
    value = value || !key ? value : json_string(config->kubelet.config, key);
    return value && strcasecmp(value, "none") != 0 ? value : NULL;
}

static int judge_kubelet_settings(const Config *wanted, const Config *present, Error *err)
{
    const char *root = config_kubelet_flag(present, "root-dir");
    for (size_t i = 0; i < ARRAY_SIZE(bound_settings); i++) {
        const char *name = bound_settings[i].state_file;
        AUTO_FREE char *path = name ? kubelet_path(root, name) : NULL;
        if (text_equal(bound_value(wanted, i), bound_value(present, i)) ||
            (path && !file_exists(path)))
            continue;
        (void)error_set(err, -EPERM, "the kubelet is bound to the %s that it joined with",
                        bound_settings[i].flag);
        return path
                   ? error_fix(
                         err,
                         "drain the node, stop the kubelet, remove %s and run 'gpuboot init' again",
                         path)
                   : error_fix(err, NEVER_FIX);
    }
    return 0;
}

static int judge_driver(const Boot *boot, const Config *present, Error *err)
{
    GpuConfig config = boot->config.gpu;
    config.graphics &= !present->gpu.graphics;
    GpuJob job = {&config, &boot->facts, .deadline_ms = clock_now_ms() + 10 * SECOND_MS};
    job.unproven =
        !present->gpu.block_join && !state_is_marked(STATE_GPUS_PASSED, boot->facts.instance_id);
    if (!gpu_job_has_work(&job))
        return 0;
    AUTO_HARDWARE GpuHardware hardware = {0};
    gpu_job_look(&job, &hardware);
    if (driver_check_kept(&job, err) == 0)
        return 0;
    (void)error_wrap(err, "a node that has joined keeps its driver");
    return error_fix(err, NEVER_FIX);
}

static int judge_cluster(const ClusterConfig *wanted, const ClusterConfig *present, Error *err)
{
    if (text_equal(wanted->name, present->name) && text_equal(wanted->id, present->id) &&
        wanted->outpost == present->outpost)
        return 0;
    (void)error_set(err, -EPERM, "the node has joined another cluster than the one now named");
    return error_fix(err, NEVER_FIX);
}

static int judge_at_boot(DiskStrategy wanted, DiskStrategy present, Error *err)
{
    UnitState kubelet = {0};
    AUTO_NODE_REPORT NodeReport report = {0};
    node_report_read(&report);
    (void)systemd_unit_state("kubelet.service", &kubelet, err);
    if (kubelet.active || report.registered) {
        (void)error_set(err, -EPERM, "that can change only before the kubelet starts");
        return error_fix(err, "drain the node and reboot it");
    }
    if (wanted == present || wanted == DISKS_UNTOUCHED)
        return 0;
    return disks_check_fresh(wanted, clock_now_ms() + 30 * SECOND_MS, err);
}

static int judge_gpus(const Boot *boot, const Config *present, Error *err)
{
    if (boot->facts.gpu_count == 0)
        return 0;
    if (!boot->config.gpu.enabled && !boot->first_join) {
        (void)error_set(err, -EPERM, "gpuboot cannot give up GPUs that it has set up");
        return error_fix(err, NEVER_FIX);
    }
    if (boot->options->omitted_steps & STEP_BIT(STEP_GPUS)) {
        (void)error_set(err, -EAGAIN, "this run does not set the GPUs up");
        return error_fix(err, "run 'gpuboot init'");
    }
    if (!boot->first_join && idle_gpus_withdraw(config_kubelet_flag(present, "root-dir"), err) < 0)
        return error_code(err);
    if (present->gpu.mig.profiles.count > 0 &&
        state_mark(STATE_MIG_TO_UNDO, boot->facts.instance_id, err) < 0)
        return error_code(err);
    return 0;
}

int change_rules_judge(LiveChange live, const Boot *boot, const InForce *in_force, Error *err)
{
    const Config *present = &in_force->config;
    /* Any value may be what keeps a node from registering. */
    if (!in_force->registered && live != LIVE_IDLE_GPUS)
        return 0;
    switch (live) {
    case LIVE_KUBELET_SETTINGS:
        return judge_kubelet_settings(&boot->config, present, err);
    case LIVE_DRIVER:
        return judge_driver(boot, present, err);
    case LIVE_CLUSTER:
        return judge_cluster(&boot->config.cluster, &present->cluster, err);
    case LIVE_TAINTS:
        return taint_changes_check(&boot->config, present, err);
    case LIVE_AT_BOOT:
        return judge_at_boot(boot->config.instance.disk_strategy, present->instance.disk_strategy,
                             err);
    case LIVE_AT_LAUNCH:
        (void)error_set(err, -EPERM, "that counts only when an instance is launched");
        return error_fix(err,
                         "make the change where the nodes are launched, and take it back here");
    case LIVE_NEVER:
        (void)error_set(err, -EPERM, "the cluster knows the node by that");
        return error_fix(err, NEVER_FIX);
    case LIVE_IDLE_GPUS:
        return judge_gpus(boot, present, err);
    default:
        return 0;
    }
}
