#include "serve/node_wish.h"

#include "node/kubelet_settings.h"
#include "serve/gpu_labels.h"
#include "state/timeline_line.h"

static void add_counts(const Plugins *plugins, NodeWish *wish)
{
    wish->capacity = cJSON_CreateObject();
    wish->allocatable = cJSON_CreateObject();
    for (size_t i = 0; i < plugins->count; i++) {
        const Resource *resource = plugin_resource(plugins->slots[i].plugin);
        json_set_printf(wish->capacity, resource->name, "%zu", resource->count);
        json_set_printf(wish->allocatable, resource->name, "%zu", resource_count_healthy(resource));
    }
}

/* The kubelet sets its labels only as it registers, so a change of them has to come from here. */
static cJSON *make_labels(const Situation *situation)
{
    GpuConfig in_force = situation->config.gpu;
    if (situation->offerer != in_force.offerer || situation->cannot_share)
        in_force.sharing = (SharingConfig){.replicas = 1};
    cJSON *labels =
        gpu_labels_make(&in_force, &situation->inventory, situation->facts.instance_type);
    /* Among the labels that gpuboot owns, it is taken off by a release that does not set it. */
    json_set_string(labels, VERSION_LABEL, GPUBOOT_VERSION);
    AUTO_JSON cJSON *configured = kubelet_labels(&situation->config, &situation->facts);
    json_merge(labels, configured);
    return labels;
}

NodeWish node_wish_make(const Situation *situation, const Verdict *verdict, const Plugins *plugins,
                        const Timeline *shown, const Diagnostics *warnings)
{
    NodeWish wish = {verdict->readiness, xstrdup(verdict->reason), xstrdup(verdict->message),
                     situation->config.report.repair, .warnings = diagnostics_to_json(warnings)};
    wish.version = GPUBOOT_VERSION;
    bool awaits_checks = situation->expects_gpus && situation->inventory.count == 0 &&
                         verdict->readiness == READINESS_WAITING;
    if (!awaits_checks)
        wish.labels = make_labels(situation);
    if (shown->state != BOOT_BOOTING)
        wish.timeline = timeline_line_format(shown);
    if (situation->offerer == OFFERER_PLUGIN && plugins->confirmed)
        add_counts(plugins, &wish);
    return wish;
}
