#include "serve/other_plugin.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "offer/plugin_wait.h"
#include "offer/pod_resources.h"
#include "state/records.h"
#include "state/warnings.h"

/* The kubelet announces neither a plugin's devices nor their end. */
#define LOOK_WHILE_ABSENT_MS 500
#define LOOK_WHILE_LISTED_MS (5 * SECOND_MS)

static char *describe_replicas(const SharingConfig *sharing)
{
    AUTO_LIST StringList each = {0};
    const cJSON *entries = sharing_entries(sharing), *entry = NULL;
    cJSON_ArrayForEach (entry, entries)
        list_printf(&each, "%d replicas of %s", sharing_entry_replicas(sharing, entry),
                    json_string(entry, "name"));
    return each.count > 0 ? list_join(&each, ", ") : xasprintf("%d replicas", sharing->replicas);
}

static void say_what_is_lost(const Config *config)
{
    const GpuConfig *gpu = &config->gpu;
    if (config->model_count > 0)
        warning_publish("ModelsNotMounted",
                        "pods that get their GPUs from another device plugin get no models; mount "
                        "them by hostPath, or keep that plugin off the node and replace it");
    AUTO_FREE char *replicas = describe_replicas(&gpu->sharing);
    warning_publish("DevicePluginYielded",
                    "another device plugin offers this node's GPUs, so gpuboot has stopped for "
                    "good. Its sharing settings are lost (mode %s, %s), and pods from "
                    "before may share a GPU with new ones. Any pod under the nvidia runtime now "
                    "gets the GPUs that its environment names; keep that plugin off the node and "
                    "replace it, or set gpu.devicePlugin: external",
                    sharing_mode_name(gpu->sharing.mode), replicas);
}

static bool has_yielded(OtherPlugin *other, Plugins *plugins, const char *instance_id,
                        int64_t *wake_ms)
{
    Error err = {0};
    if (state_is_marked(STATE_YIELDED, instance_id)) {
        other->must_prepare |= file_exists(YIELDING_PATH);
        return true;
    }
    if (!other->has_yielded && !plugins_find_rival(plugins, instance_id, wake_ms))
        return false;
    other->has_yielded = other->must_prepare = true;
    (void)file_write_text(YIELDING_PATH, "", 0644, &err);
    if (state_mark(STATE_YIELDED, instance_id, &err) < 0)
        log_error(&err);
    return true;
}

/* In a unit of its own, since this one may not write to /etc. */
static bool prepare_node(OtherPlugin *other, Plugins *plugins, const Facts *facts, int64_t *wake_ms)
{
    if (!other->must_prepare)
        return true;
    /* The kubelet that it restarts must find no trace of ours. */
    plugins_offer(plugins, &(Resources){0});
    plugin_wait_set_needed(false);
    other->preparer.name = "the change to the other plugin";
    supervised_want(&other->preparer,
                    ARGV("systemd-run", "--quiet", "--wait", "--collect", "--unit=gpuboot-yield",
                         facts->gpuboot_path, "yield"),
                    "yield");
    supervised_tend(&other->preparer, NULL, wake_ms);
    return other->preparer.has_succeeded;
}

static bool lists_gpus(OtherPlugin *other, const char *kubelet_root, int64_t *wake_ms)
{
    if (clock_left_ms(other->next_look_ms) == 0) {
        AUTO_KUBELET_DEVICES KubeletDevices devices = {0};
        Error unanswered = {0};
        (void)pod_resources_allocatable(kubelet_root, &devices, &unanswered);
        other->lists_gpus = false;
        for (size_t i = 0; i < devices.count; i++)
            other->lists_gpus |= pod_resources_is_gpu(devices.items[i].resource);
        other->next_look_ms =
            clock_now_ms() + (other->lists_gpus ? LOOK_WHILE_LISTED_MS : LOOK_WHILE_ABSENT_MS);
    }
    clock_wake_by(wake_ms, other->next_look_ms);
    return other->lists_gpus;
}

bool other_plugin_tend(OtherPlugin *other, Plugins *plugins, Situation *situation, int64_t *wake_ms)
{
    const GpuConfig *gpu = &situation->config.gpu;
    if (!situation->expects_gpus || situation->unreadable.code < 0)
        return false;
    if (!gpu->external_plugin) {
        if (!has_yielded(other, plugins, situation->facts.instance_id, wake_ms))
            return true;
        say_what_is_lost(&situation->config);
    }
    if (prepare_node(other, plugins, &situation->facts, wake_ms) &&
        lists_gpus(other, plugins->kubelet_root, wake_ms))
        return false;
    Error *cause = situation_add_ailment(situation, AWAITS_PLUGIN_CODE, REASON_INSTALLING,
                                         READINESS_WAITING, false);
    (void)error_set(cause, -EAGAIN, "The GPUs have passed, but no device plugin advertises them");
    (void)error_fix(cause, gpu->external_plugin
                               ? "run NVIDIA's on this node, or remove gpu.devicePlugin: external"
                               : "run the one that gpuboot has yielded to, or replace the node");
    return false;
}
