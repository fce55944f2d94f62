#include "generate/autoscaler_tags.h"

#include "catalog/gpu_types.h"
#include "generate/efa.h"
#include "generate/node_shape.h"
#include "node/kubelet_settings.h"

#define AUTOSCALER "k8s.io/cluster-autoscaler/"
#define TAG_KEY_LIMIT 128
#define TAG_COUNT_LIMIT 50

static cJSON *labels_on(const Recipe *recipe, char *instance_type)
{
    Facts facts = {.instance_type = instance_type,
                   .gpu_count = gpu_type_looks_nvidia(instance_type),
                   .kubelet_version = recipe->facts->kubelet_version};
    /* With no version given, no label that depends on one is promised. */
    if (!facts.kubelet_version)
        facts.kubelet_version = "1.0";
    return kubelet_labels(&recipe->config, &facts);
}

cJSON *autoscaler_labels(const Recipe *recipe)
{
    const StringList *types = &recipe->config.pool.instance_types;
    cJSON *common = labels_on(recipe, types->items[0]);
    for (size_t i = 0; i < types->count; i++) {
        AUTO_JSON cJSON *labels = labels_on(recipe, types->items[i]);
        for (cJSON *label = common->child, *next; label; label = next) {
            next = label->next;
            if (!cJSON_IsString(label) || shape_is_karpenters_label(label->string) ||
                !json_equal(label, json_member(labels, label->string)))
                cJSON_Delete(cJSON_DetachItemViaPointer(common, label));
        }
    }
    return common;
}

static void add_tag(const Recipe *recipe, cJSON *tags, const char *kind, const char *name,
                    const char *value)
{
    AUTO_FREE char *key = xasprintf(AUTOSCALER "node-template/%s/%s", kind, name);
    if (json_member(recipe->config.pool.tags, key))
        return;
    const char *obstacle = strlen(key) > TAG_KEY_LIMIT ? "its tag's key would be too long"
                           : json_member(tags, key)    ? "it has one tag for all effects"
                           : cJSON_GetArraySize(tags) >= TAG_COUNT_LIMIT
                               ? "a group has room for 50 tags"
                               : NULL;
    if (obstacle)
        recipe_warning(recipe, "kubelet", "left-out",
                       "use fewer and shorter ones, or keep a node running with pool.minSize",
                       "the cluster autoscaler cannot learn of the %s %s, since %s", kind, name,
                       obstacle);
    else
        json_set_string(tags, key, value);
}

static void add_amount(const Recipe *recipe, cJSON *tags, const char *name, int64_t amount,
                       const char *unit)
{
    AUTO_FREE char *value = xasprintf("%lld%s", (long long)amount, unit);
    add_tag(recipe, tags, "resources", name, value);
}

/* The autoscaler takes all the nodes of a group to be like its first type. */
static void add_resources(const Recipe *recipe, cJSON *tags)
{
    const PoolConfig *pool = &recipe->config.pool;
    AUTO_JSON cJSON *gpus = shape_gpus(recipe, pool->instance_types.items[0]);
    for (size_t i = 1; i < pool->instance_types.count; i++) {
        AUTO_JSON cJSON *others = shape_gpus(recipe, pool->instance_types.items[i]);
        if (!json_equal(gpus, others))
            recipe_warning(recipe, "pool.instanceTypes", "mixed-types", "make a group for each",
                           "the cluster autoscaler will count a %s like a %s, which holds another "
                           "number of GPU pods",
                           pool->instance_types.items[i], pool->instance_types.items[0]);
    }
    if (offerer_uses_dra(recipe->config.gpu.offerer) && pool->min_size == 0)
        recipe_warning(recipe, "gpu.devicePlugin", "dra-scaling",
                       "set pool.minSize to 1 or more, or use Karpenter",
                       "no tag can tell the cluster autoscaler of a node's DRA devices, so it "
                       "cannot scale this group from zero");
    const cJSON *resource = NULL;
    cJSON_ArrayForEach (resource, gpus)
        add_amount(recipe, tags, resource->string, resource->valueint, "");
    int efas = efa_count(recipe);
    if (efas > 0)
        add_amount(recipe, tags, EFA_RESOURCE, efas, "");
    add_amount(recipe, tags, "ephemeral-storage", pool->volume.size_gib, "Gi");
    DiskStrategy disks = recipe->config.instance.disk_strategy;
    if ((disks == DISKS_RAID0 || disks == DISKS_RAID10) &&
        !json_member(pool->tags, AUTOSCALER "node-template/resources/ephemeral-storage"))
        recipe_warning(
            recipe, "instance.localStorage.strategy", "unknown-capacity",
            "if pods ask for more, write the array's size into the ephemeral-storage tag",
            "the cluster autoscaler is told the root volume's size, though pods get the local "
            "disks");
    int64_t max_pods = shape_max_pods(recipe);
    if (max_pods)
        add_amount(recipe, tags, "pods", max_pods, "");
}

cJSON *autoscaler_tags(const Recipe *recipe)
{
    cJSON *tags = cJSON_CreateObject();
    AUTO_FREE char *cluster = xasprintf(AUTOSCALER "%s", recipe->config.cluster.name);
    json_set_string(tags, AUTOSCALER "enabled", "true");
    json_set_string(tags, cluster, "owned");
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, recipe->config.pool.tags) {
        if (text_after(each->string, AUTOSCALER))
            json_set_string(tags, each->string, each->valuestring);
    }
    add_resources(recipe, tags);
    if (recipe->config.pool.managed)
        return tags;

    AUTO_TAINTS TaintList taints = {0};
    shape_lasting_taints(recipe, &taints);
    for (size_t i = 0; i < taints.count; i++) {
        const Taint *taint = &taints.items[i];
        AUTO_FREE char *text = xasprintf("%s:%s", taint->value, taint->effect);
        add_tag(recipe, tags, "taint", taint->key, text);
    }
    AUTO_JSON cJSON *labels = autoscaler_labels(recipe);
    cJSON_ArrayForEach (each, labels)
        add_tag(recipe, tags, "label", each->string, each->valuestring);
    return tags;
}
