#include "serve/other_plugin.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "offer/plugin_wait.h"
#include "offer/pod_resources.h"
#include "state/files.h"
#include "state/offerer.h"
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

static void say_what_is_lost(const Config *config, Offerer other)
{
    const GpuConfig *gpu = &config->gpu;
    if (config->model_count > 0)
        warning_publish("ModelsNotMounted",
                        "pods that get their GPUs from another program get no models; mount "
                        "them by hostPath, or keep that program off the node and replace it");
    AUTO_FREE char *replicas = describe_replicas(&gpu->sharing);
    if (other == OFFERER_OTHER_DRA) {
        warning_publish("DraDriverYielded",
                        "another DRA driver offers this node's GPUs, so gpuboot has stopped for "
                        "good. Its sharing settings are lost (mode %s, %s)%s; keep that driver off "
                        "the node and replace it, or set gpu.devicePlugin: none",
                        sharing_mode_name(gpu->sharing.mode), replicas,
                        gpu->offerer == OFFERER_DRA && gpu->sharing.mode == SHARING_NONE
                            ? ""
                            : ", and pods from before may share a GPU with new ones");
        return;
    }
    warning_publish("DevicePluginYielded",
                    "another device plugin offers this node's GPUs, so gpuboot has stopped for "
                    "good. Its sharing settings are lost (mode %s, %s), and pods from "
                    "before may share a GPU with new ones. Any pod under the nvidia runtime now "
                    "gets the GPUs that its environment names; keep that plugin off the node and "
                    "replace it, or set gpu.devicePlugin: external",
                    sharing_mode_name(gpu->sharing.mode), replicas);
}

static Offerer yield_to_any_rival(OtherPlugin *other, Outlets *outlets, const Situation *situation,
                                  int64_t *wake_ms)
{
    const char *instance_id = situation->facts.instance_id;
    Offerer offerer = offerer_in_force(&situation->config.gpu, instance_id);
    Error err = {0};
    if (!offerer_is_gpuboot(offerer)) {
        other->must_prepare |= file_exists(YIELDING_PATH);
        return offerer;
    }
    if (offerer_is_gpuboot(other->yielded_to))
        other->yielded_to =
            plugins_find_rival(&outlets->plugins, instance_id, wake_ms)    ? OFFERER_OTHER_PLUGIN
            : dra_find_rival(&outlets->dra, outlets->plugins.kubelet_root) ? OFFERER_OTHER_DRA
                                                                           : offerer;
    if (offerer_is_gpuboot(other->yielded_to))
        return offerer;
    other->must_prepare = true;
    (void)file_write_text(YIELDING_PATH, "", 0644, &err);
    if (offerer_yield_to(other->yielded_to, instance_id, &err) < 0)
        log_error(&err);
    return other->yielded_to;
}

/* In a unit of its own, since this one may not write to /etc. */
static bool prepare_node(OtherPlugin *other, Plugins *plugins, const Facts *facts, int64_t *wake_ms)
{
    if (!other->must_prepare)
        return true;
    /* The kubelet that it restarts must find no trace of ours. */
    plugins_close(plugins);
    plugin_wait_set_needed(false);
    other->preparer.name = "the change to the other plugin";
    supervised_want(&other->preparer,
                    ARGV("systemd-run", "--quiet", "--wait", "--collect", "--unit=gpuboot-yield",
                         facts->gpuboot_path, "yield"),
                    "yield");
    supervised_tend(&other->preparer, NULL, wake_ms);
    return other->preparer.has_succeeded;
}

static bool lists_gpus(OtherPlugin *other, const char *kubelet_root, bool is_awaited,
                       int64_t *wake_ms)
{
    if (clock_left_ms(other->next_look_ms) == 0) {
        AUTO_KUBELET_DEVICES KubeletDevices devices = {0};
        Error unanswered = {0};
        (void)pod_resources_allocatable(kubelet_root, &devices, &unanswered);
        other->lists_gpus = false;
        for (size_t i = 0; i < devices.count; i++)
            other->lists_gpus |= pod_resources_is_gpu(devices.items[i].resource);
        other->next_look_ms =
            clock_now_ms() +
            (other->lists_gpus || !is_awaited ? LOOK_WHILE_LISTED_MS : LOOK_WHILE_ABSENT_MS);
    }
    clock_wake_by(wake_ms, other->next_look_ms);
    return other->lists_gpus;
}

static void await_other(Offerer other, Situation *situation)
{
    bool is_dra = other == OFFERER_OTHER_DRA;
    Error *cause = situation_add_ailment(situation, AWAITS_PLUGIN_CODE, REASON_INSTALLING,
                                         READINESS_WAITING, false);
    (void)error_set(cause, -EAGAIN, "The GPUs have passed, but no %s advertises them",
                    is_dra ? "DRA driver" : "device plugin");
    if (other == situation->config.gpu.offerer)
        (void)error_fix(cause, "run NVIDIA's on this node, or remove gpu.devicePlugin: %s",
                        is_dra ? "none" : "external");
    else
        (void)error_fix(cause, "run the one that gpuboot has yielded to, or replace the node");
}

Offerer other_plugin_tend(OtherPlugin *other, Outlets *outlets, Situation *situation,
                          int64_t *wake_ms)
{
    const char *kubelet_root = outlets->plugins.kubelet_root;
    Offerer offerer = situation->config.gpu.offerer;
    if (!situation->expects_gpus || situation->unreadable.code < 0)
        return OFFERER_OTHER_PLUGIN;
    if (offerer_is_gpuboot(offerer)) {
        offerer = yield_to_any_rival(other, outlets, situation, wake_ms);
        if (offerer_is_gpuboot(offerer))
            return offerer;
        say_what_is_lost(&situation->config, offerer);
    }
    dra_watch_registry(&outlets->dra, kubelet_root);
    /* Only its socket says that the driver is still there. */
    bool has_driver = dra_has_rival(kubelet_root);
    bool is_prepared = prepare_node(other, &outlets->plugins, &situation->facts, wake_ms);
    bool has_plugin =
        is_prepared && lists_gpus(other, kubelet_root, offerer == OFFERER_OTHER_PLUGIN, wake_ms);
    if (has_driver && has_plugin)
        warning_publish(
            "GpusOfferedTwice",
            "a device plugin and a DRA driver, neither of them gpuboot's, both offer this "
            "node's GPUs, so two pods can get the same one; keep one of them off the node");
    if (offerer == OFFERER_OTHER_DRA ? !has_driver || !is_prepared : !has_plugin)
        await_other(offerer, situation);
    return offerer;
}
