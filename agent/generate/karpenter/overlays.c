#include "generate/karpenter/overlays.h"

#include "catalog/instance_labels.h"
#include "generate/karpenter/requirements.h"
#include "generate/node_shape.h"

#define POOL_LABEL "karpenter.sh/nodepool"

static cJSON *find_overlay(const cJSON *overlays, const char *name)
{
    cJSON *overlay = NULL;
    cJSON_ArrayForEach (overlay, overlays) {
        if (text_equal(json_string(overlay, "kind"), "NodeOverlay") &&
            text_equal(json_string(overlay, "metadata.name"), name))
            break;
    }
    return overlay;
}

/* Returns whether Karpenter's own count, of whole physical GPUs, is wrong for the type. */
static bool add_overlay(const Draft *pool, const char *instance_type, cJSON *overlays)
{
    const Recipe *recipe = pool->recipe;
    AUTO_JSON cJSON *resources = shape_gpus(recipe, instance_type);
    const GpuType *type = gpu_type_find(instance_type);
    if (!resources)
        return false;
    int counted = type->model->vgpu_subsystem ? 0 : type->count;
    if (!resources->child->next && resources->child->valueint == counted)
        return false;

    /* One that selects by count also holds for a type that is added to the NodePool by hand. */
    bool by_count = counted > 0 && recipe->config.gpu.mig.profiles.count == 0;
    AUTO_FREE char *value = by_count ? xasprintf("%d", counted) : xstrdup(instance_type);
    AUTO_FREE char *name = xasprintf("%s-%s%s", draft_name(pool), value, by_count ? "-gpu" : "");
    if (find_overlay(overlays, name))
        return true;
    Draft overlay = draft_new(recipe, "karpenter.sh/v1alpha1", "NodeOverlay", name, overlays);
    cJSON *spec = json_ensure_object(overlay.object, "spec");
    requirements_set(spec, POOL_LABEL, draft_name(pool));
    requirements_set(spec, by_count ? GPU_COUNT_LABEL : INSTANCE_TYPE_LABEL, value);
    /* The user's requirements may also let in the GPUs of other makers. */
    if (by_count && !pool->is_new)
        requirements_set(spec, GPU_MAKER_LABEL, "nvidia");
    const cJSON *resource = NULL;
    cJSON_ArrayForEach (resource, resources)
        json_set_printf(json_ensure_object(spec, "capacity"), resource->string, "%d",
                        resource->valueint);
    return true;
}

void overlays_add(const Draft *pool, const StringList *types, cJSON *overlays)
{
    bool v1beta1 = draft_is_v1beta1(pool);
    AUTO_JSON cJSON *unusable = cJSON_CreateArray();
    bool needed = false;
    if (offerer_uses_dra(pool->recipe->config.gpu.offerer))
        return;
    for (size_t i = 0; i < types->count; i++)
        needed |= add_overlay(pool, types->items[i], v1beta1 ? unusable : overlays);
    if (!needed)
        return;
    recipe_warning(pool->recipe, "gpu.sharing.mode", "node-overlay",
                   v1beta1 ? "move to Karpenter 1.7 or later"
                           : "turn on Karpenter's NodeOverlay feature gate: "
                             "settings.featureGates.nodeOverlay=true, from version 1.7",
                   "Karpenter counts physical GPUs when it launches nodes, %s",
                   v1beta1 ? "and v1beta1 has no NodeOverlay to correct that"
                           : "unless it reads the NodeOverlay");
    if (json_member(json_at(pool->object, "spec.limits"), GPU_RESOURCE))
        draft_warning(pool, "node-overlay", "check that it still allows as many nodes as you want",
                      "the NodePool %s has a limit on " GPU_RESOURCE
                      ", which counts what the nodes advertise and not their physical GPUs",
                      draft_name(pool));
}

static bool is_gpu_resource(const cJSON *resource)
{
    return resource->string && text_after(resource->string, "nvidia.com/");
}

static bool names_pool(const cJSON *spec, const char *pool_name)
{
    return requirements_allow(spec, POOL_LABEL, pool_name) &&
           !requirements_allow(spec, POOL_LABEL, NULL);
}

static bool holds_for_pool(const cJSON *spec, const char *pool_name, const StringList *types)
{
    for (size_t i = 0; i < types->count && requirements_allow(spec, POOL_LABEL, pool_name); i++) {
        if (requirements_allow_type(spec, types->items[i]))
            return true;
    }
    return names_pool(spec, pool_name);
}

void overlays_update(const Draft *present, const char *pool_name, const StringList *types,
                     cJSON *overlays)
{
    cJSON *wanted = find_overlay(overlays, draft_name(present));
    const cJSON *counts = json_at(wanted, "spec.capacity");
    const cJSON *spec = json_member(present->object, "spec");
    cJSON *capacity = json_member(spec, "capacity");
    if (wanted && !names_pool(spec, pool_name))
        diagnostics_add(present->recipe->diagnostics, SEVERITY_ERROR, "conflict", present->origin,
                        "rename it, or give it a requirement on " POOL_LABEL,
                        "the NodeOverlay %s has the name of one that the NodePool %s needs, but "
                        "does not select that pool",
                        draft_name(present), pool_name);
    for (cJSON *each = capacity ? capacity->child : NULL, *next; each; each = next) {
        next = each->next;
        if (is_gpu_resource(each) && wanted && !json_member(counts, each->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(capacity, each));
        else if (is_gpu_resource(each) && !wanted && holds_for_pool(spec, pool_name, types))
            draft_warning(present, "node-overlay",
                          "unless it is right, delete it here and in the cluster",
                          "the NodeOverlay %s counts GPUs for the NodePool %s, and is none that "
                          "the GpuNode calls for",
                          draft_name(present), pool_name);
    }
    if (wanted)
        json_merge(json_ensure_object(present->object, "spec.capacity"), counts);
    cJSON_Delete(cJSON_DetachItemViaPointer(overlays, wanted));
}
