#include "boot/idle_gpus.h"

#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/retry.h"
#include "net/systemd.h"
#include "offer/dra_socket.h"
#include "offer/plugin.h"
#include "offer/pod_resources.h"
#include "state/files.h"
#include "state/gpu_inventory.h"
#include "state/node_report.h"

#define CHECKPOINT_PATH PLUGIN_DIRECTORY "/kubelet_internal_checkpoint"
/* A kubelet that reaches its API server has heard of its pods within about two seconds. */
#define KUBELET_SETTLES_S 15
#define WITHDRAWAL_TIMEOUT_MS (5 * SECOND_MS)
#define PODS_NAMED 3

/*
 * The checkpoint keeps pods that are long gone, so it never shows that a GPU is held. But it has
 * every pod that was given one, and the kubelet removes a pod's directory only after the pod's end.
 */
static bool checkpoint_rules_out_pods(const char *kubelet_root, bool if_absent)
{
    AUTO_JSON cJSON *checkpoint = NULL;
    Error err = {0};
    if (json_read_file(CHECKPOINT_PATH, &checkpoint, &err) < 0)
        return if_absent;
    AUTO_FREE char *pods = kubelet_path(kubelet_root, "pods");
    const cJSON *entries = json_at(checkpoint, "Data.PodDeviceEntries"), *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        const char *resource = json_string(entry, "ResourceName"),
                   *uid = json_string(entry, "PodUID");
        AUTO_FREE char *directory = xasprintf("%s/%s", pods, uid ? uid : "");
        if (resource && pod_resources_is_gpu(resource) && file_exists(directory))
            return false;
    }
    return true;
}

static bool kubelet_knows_its_pods(void)
{
    UnitState kubelet;
    AUTO_NODE_REPORT NodeReport report = {0};
    Error err = {0};
    node_report_read(&report);
    return report.registered && !report.obstacle.code &&
           systemd_unit_state("kubelet.service", &kubelet, &err) == 0 &&
           time(NULL) - kubelet.started_usec / 1000000 > KUBELET_SETTLES_S;
}

static int name_holders(const KubeletDevices *held, Error *err)
{
    AUTO_LIST StringList pods = {0};
    for (size_t i = 0; i < held->count && pods.count < PODS_NAMED; i++) {
        if (pod_resources_is_gpu(held->items[i].resource) &&
            !list_contains(&pods, held->items[i].pod))
            list_add(&pods, held->items[i].pod);
    }
    if (pods.count == 0)
        return 0;
    AUTO_FREE char *names = list_join(&pods, ", ");
    (void)error_set(err, -EBUSY, "pods hold this node's GPUs, such as %s", names);
    return error_fix(err, "drain the node and run 'gpuboot init' again");
}

/* Nothing announces that the kubelet has heard of its pods. */
static int check_no_pod_holds(const char *kubelet_root, Error *err)
{
    Retry retry = {.deadline_ms = clock_now_ms() + (KUBELET_SETTLES_S + 5) * SECOND_MS,
                   .longest_pause_ms = SECOND_MS};
    for (;;) {
        AUTO_KUBELET_DEVICES KubeletDevices held = {0};
        bool answers = pod_resources_held(kubelet_root, &held, err) == 0;
        if (name_holders(&held, err) < 0)
            return error_code(err);
        /* The answer leaves out a claim that only an init container uses. */
        bool has_claims = pod_resources_has_gpu_claims(kubelet_root);
        /* Before the kubelet starts, its directory may be on disks that are not mounted yet. */
        if (!has_claims && (checkpoint_rules_out_pods(kubelet_root, answers) ||
                            (answers && kubelet_knows_its_pods())))
            return 0;
        if (answers && retry_wait(&retry))
            continue;
        if (!answers || !has_claims || !kubelet_knows_its_pods())
            break;
        (void)error_set(err, -EBUSY,
                        "pods hold this node's GPUs, such as by an init container's claim");
        return error_fix(err, "drain the node and run 'gpuboot init' again");
    }
    (void)error_set(err, -EAGAIN, "the kubelet cannot tell whether pods hold this node's GPUs");
    return error_fix(err, "run 'gpuboot init' again once the node is Ready");
}

static bool kubelet_has_gpus(const char *kubelet_root)
{
    AUTO_KUBELET_DEVICES KubeletDevices allocatable = {0};
    Error not_running = {0};
    (void)pod_resources_allocatable(kubelet_root, &allocatable, &not_running);
    for (size_t i = 0; i < allocatable.count; i++) {
        if (pod_resources_is_gpu(allocatable.items[i].resource))
            return true;
    }
    return file_exists(SLICE_MARK_PATH) || dra_has_rival(kubelet_root);
}

static int wait_until_withdrawn(const char *kubelet_root, Error *err)
{
    Retry retry = {.deadline_ms = clock_now_ms() + WITHDRAWAL_TIMEOUT_MS,
                   .first_pause_ms = 10,
                   .longest_pause_ms = 200};
    while (kubelet_has_gpus(kubelet_root)) {
        if (retry_wait(&retry))
            continue;
        (void)error_set(err, -EBUSY,
                        "a device plugin or DRA driver goes on offering this node's GPUs");
        return error_fix(err, "keep NVIDIA's plugin off the node, or else see 'journalctl -u "
                              "gpuboot-serve', and run 'gpuboot init' again");
    }
    return 0;
}

int idle_gpus_withdraw(const char *kubelet_root, Error *err)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    Error other = {0};
    bool was_published = gpu_inventory_read(&inventory, &other) == 0;
    if (check_no_pod_holds(kubelet_root, err) < 0 || file_remove(GPU_INVENTORY_PATH, err) < 0)
        return error_code(err);
    /* A pod may have been admitted since the first look. None can be after the withdrawal. */
    if (wait_until_withdrawn(kubelet_root, err) == 0 && check_no_pod_holds(kubelet_root, err) == 0)
        return 0;
    /* If this fails, the gpus step publishes them. */
    if (was_published)
        (void)gpu_inventory_publish(&inventory, &other);
    return error_code(err);
}
