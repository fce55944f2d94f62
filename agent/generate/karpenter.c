#include "generate/karpenter.h"

#include "base/file.h"
#include "base/spelling.h"
#include "catalog/gpu_types.h"
#include "format/yaml.h"
#include "generate/node_shape.h"
#include "generate/user_data.h"

#define TYPE_LABEL "node.kubernetes.io/instance-type"
#define NODE_POOL_LABEL_LIMIT 100
#define RESERVABLE "cpu memory ephemeral-storage pid"
#define EVICTION_SIGNALS                                                                           \
    "memory.available nodefs.available nodefs.inodesFree imagefs.available imagefs.inodesFree "    \
    "pid.available"

/* Gives the new object's spec. */
static cJSON *add_object(cJSON *objects, const char *version, const char *kind, const char *name)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(objects, object);
    json_set_string(object, "apiVersion", version);
    json_set_string(object, "kind", kind);
    json_set_string(json_ensure_object(object, "metadata"), "name", name);
    return json_ensure_object(object, "spec");
}

/* values are separated by blanks. */
static void add_requirement(cJSON *spec, const char *key, const char *values)
{
    AUTO_LIST StringList list = {0};
    list_split(&list, values, " ");
    cJSON *requirement = json_append_object(spec, "requirements");
    json_set_string(requirement, "key", key);
    json_set_string(requirement, "operator", "In");
    json_set(requirement, "values", json_from_list(&list));
}

static void copy_members(const cJSON *from, const char *map, const char *keys, cJSON *to)
{
    const cJSON *members = json_member(from, map);
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, members) {
        if (cJSON_IsString(member) && spelling_is_listed(keys, member->string))
            json_set_string(json_ensure_object(to, map), member->string, member->valuestring);
    }
}

/* A flag replaces its field whole. link stands between each of its keys and its value. */
static void take_map_flag(const Config *config, const char *flag, char link, const char *field,
                          cJSON *settings)
{
    AUTO_LIST StringList pairs = {0};
    if (!config_kubelet_flag(config, flag))
        return;
    json_set(settings, field, cJSON_CreateObject());
    list_split(&pairs, config_kubelet_flag(config, flag), ",");
    for (size_t i = 0; i < pairs.count; i++) {
        char *value = strchr(pairs.items[i], link);
        if (!value)
            continue;
        *value++ = '\0';
        json_set_string(json_member(settings, field), text_trim(pairs.items[i]), text_trim(value));
    }
}

static cJSON *settings_with_flags(const Config *config)
{
    cJSON *settings = config->kubelet.config ? cJSON_Duplicate(config->kubelet.config, true)
                                             : cJSON_CreateObject();
    const char *flag = config_kubelet_flag(config, "pods-per-core");
    int64_t pods_per_core = 0;
    if (flag && text_to_int(flag, &pods_per_core))
        json_set_int(settings, "podsPerCore", pods_per_core);
    take_map_flag(config, "kube-reserved", '=', "kubeReserved", settings);
    take_map_flag(config, "system-reserved", '=', "systemReserved", settings);
    take_map_flag(config, "eviction-hard", '<', "evictionHard", settings);
    return settings;
}

/* What Karpenter would overwrite, and what it needs to know how much fits on a node. */
static void set_kubelet(const Recipe *recipe, cJSON *spec)
{
    AUTO_JSON cJSON *settings = settings_with_flags(&recipe->config);
    AUTO_JSON cJSON *kubelet = cJSON_CreateObject();
    int64_t max_pods = shape_max_pods(recipe);
    if (max_pods)
        json_set_int(kubelet, "maxPods", max_pods);
    if (json_int(settings, "podsPerCore", 0) > 0)
        json_set_int(kubelet, "podsPerCore", json_int(settings, "podsPerCore", 0));
    if (cJSON_GetArraySize(json_member(settings, "clusterDNS")) > 0)
        json_set(kubelet, "clusterDNS", cJSON_Duplicate(json_member(settings, "clusterDNS"), true));
    copy_members(settings, "kubeReserved", RESERVABLE, kubelet);
    copy_members(settings, "systemReserved", RESERVABLE, kubelet);
    copy_members(settings, "evictionHard", EVICTION_SIGNALS, kubelet);
    if (kubelet->child)
        json_set(spec, "kubelet", TAKE(kubelet));
}

static void set_labels(const Recipe *recipe, cJSON *template)
{
    const cJSON *label = NULL;
    cJSON_ArrayForEach (label, recipe->config.kubelet.labels) {
        AUTO_FREE char *path = xasprintf("kubelet.labels.%s", label->string);
        if (shape_is_karpenters_label(label->string))
            continue;
        if (text_equal(label->string, "kubernetes.io/hostname"))
            recipe_warning(recipe, path, "left-out", "remove it, since the kubelet sets it",
                           "a NodePool cannot have the label %s", label->string);
        else if (!cJSON_IsString(label))
            recipe_warning(recipe, path, "left-out",
                           "if pods select by it, write its value, or use a label of Karpenter's",
                           "only the node knows the label %s, so Karpenter launches none for a "
                           "pod that asks for it",
                           label->string);
        else
            json_set_string(json_ensure_object(template, "metadata.labels"), label->string,
                            label->valuestring);
    }
    if (cJSON_GetArraySize(json_at(template, "metadata.labels")) > NODE_POOL_LABEL_LIMIT)
        recipe_error(recipe, "kubelet.labels", "limit", "set the rest from the cluster",
                     "a NodePool has at most %d labels", NODE_POOL_LABEL_LIMIT);
}

static void set_disruption(const Recipe *recipe, bool v1beta1, cJSON *spec)
{
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *disruption = json_ensure_object(spec, "disruption");
    const char *underused = v1beta1 ? "WhenUnderutilized" : "WhenEmptyOrUnderutilized";
    json_set_string(disruption, "consolidationPolicy",
                    pool->consolidates_underused ? underused : "WhenEmpty");
    if (!v1beta1 || !pool->consolidates_underused || text_equal(pool->consolidate_after, "Never"))
        json_set_string(disruption, "consolidateAfter", pool->consolidate_after);
    else if (json_at(recipe->config.document, "spec.pool.consolidateAfter"))
        recipe_warning(recipe, "pool.consolidateAfter", "no-effect",
                       "use WhenEmpty, or move to Karpenter 1",
                       "v1beta1 consolidates an underused node without any delay");
    json_set_string(v1beta1 ? disruption : json_at(spec, "template.spec"), "expireAfter",
                    pool->expire_after);
}

static void set_taints(const TaintList *taints, cJSON *node)
{
    for (size_t i = 0; i < taints->count; i++) {
        const Taint *taint = &taints->items[i];
        TaintRole role = shape_taint_role(taint);
        if (role == TAINT_KARPENTERS)
            continue;
        cJSON *entry = json_append_object(node, role == TAINT_STARTUP ? "startupTaints" : "taints");
        json_set_string(entry, "key", taint->key);
        json_set_string(entry, "value", *taint->value ? taint->value : NULL);
        json_set_string(entry, "effect", taint->effect);
    }
}

static void add_node_pool(const Recipe *recipe, bool v1beta1, cJSON *objects)
{
    static const char *const capacity_types[] = {
        [CAPACITY_ON_DEMAND] = "on-demand", [CAPACITY_SPOT] = "spot",
        [CAPACITY_ANY] = "spot on-demand",  [CAPACITY_RESERVED] = "reserved",
        [CAPACITY_BLOCK] = "reserved",
    };
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *spec = add_object(objects, v1beta1 ? "karpenter.sh/v1beta1" : "karpenter.sh/v1",
                             "NodePool", pool->name);
    set_labels(recipe, json_ensure_object(spec, "template"));

    cJSON *node = json_ensure_object(spec, "template.spec");
    cJSON *reference = json_ensure_object(node, "nodeClassRef");
    json_set_string(reference, v1beta1 ? "apiVersion" : "group",
                    v1beta1 ? "karpenter.k8s.aws/v1beta1" : "karpenter.k8s.aws");
    json_set_string(reference, "kind", "EC2NodeClass");
    json_set_string(reference, "name", pool->name);
    AUTO_FREE char *types = list_join(&pool->instance_types, " ");
    add_requirement(node, TYPE_LABEL, types);
    add_requirement(node, "karpenter.sh/capacity-type", capacity_types[pool->capacity_type]);
    set_taints(&recipe->config.kubelet.taints, node);
    if (v1beta1)
        set_kubelet(recipe, node);
    json_set_int(json_ensure_object(spec, "limits"), "cpu", pool->cpu_limit);
    set_disruption(recipe, v1beta1, spec);
}

/* Any id may match, or all the tags. */
static void set_selector(const Recipe *recipe, const StringList *given, const char *key,
                         cJSON *spec)
{
    AUTO_JSON cJSON *tags = cJSON_CreateObject();
    if (given->count == 0)
        json_set_string(tags, "karpenter.sh/discovery", recipe->config.cluster.name);
    for (size_t i = 0; i < given->count; i++) {
        const char *equals = strchr(given->items[i], '=');
        AUTO_FREE char *tag = xstrndup(given->items[i], strcspn(given->items[i], "="));
        if (equals)
            json_set_string(tags, tag, equals + 1);
        else
            json_set_string(json_append_object(spec, key), "id", given->items[i]);
    }
    if (tags->child)
        json_set(json_append_object(spec, key), "tags", TAKE(tags));
}

static void set_ami(const Recipe *recipe, bool v1beta1, cJSON *spec)
{
    static const char *const term_keys[] = {
        [AMI_ID] = "id",
        [AMI_ALIAS] = "alias",
        [AMI_SSM_PARAMETER] = "ssmParameter",
        [AMI_NAME] = "name",
    };
    const PoolConfig *pool = &recipe->config.pool;
    /* Whatever the AMI is, gpuboot reads the NodeConfig that Karpenter writes for this family. */
    json_set_string(spec, "amiFamily", "AL2023");
    if (v1beta1 && text_equal(pool->ami, AMI_NEWEST_STOCK))
        return;
    if (v1beta1 && (pool->ami_kind == AMI_ALIAS || pool->ami_kind == AMI_SSM_PARAMETER))
        recipe_error(recipe, "pool.ami", "not-supported", "give the AMI's id or name",
                     "v1beta1 cannot select an AMI by %s", pool->ami);
    json_set_string(json_append_object(spec, "amiSelectorTerms"), term_keys[pool->ami_kind],
                    pool->ami);
}

static void set_volume(const VolumeConfig *volume, cJSON *spec)
{
    cJSON *mapping = json_append_object(spec, "blockDeviceMappings");
    json_set_string(mapping, "deviceName", volume->device);
    cJSON_AddTrueToObject(mapping, "rootVolume");
    cJSON *ebs = json_ensure_object(mapping, "ebs");
    json_set_printf(ebs, "volumeSize", "%lldGi", (long long)volume->size_gib);
    json_set_string(ebs, "volumeType", "gp3");
    json_set_int(ebs, "iops", volume->iops);
    json_set_int(ebs, "throughput", volume->throughput_mib_s);
    cJSON_AddTrueToObject(ebs, "encrypted");
    json_set_string(ebs, "kmsKeyID", volume->kms_key);
    cJSON_AddTrueToObject(ebs, "deleteOnTermination");
}

static void add_node_class(const Recipe *recipe, bool v1beta1, cJSON *objects)
{
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *spec =
        add_object(objects, v1beta1 ? "karpenter.k8s.aws/v1beta1" : "karpenter.k8s.aws/v1",
                   "EC2NodeClass", pool->name);
    set_ami(recipe, v1beta1, spec);
    if (pool->instance_profile)
        json_set_string(spec, "instanceProfile", path_name(pool->instance_profile));
    else if (pool->role)
        json_set_string(spec, "role", path_name(pool->role));
    else
        json_set_printf(spec, "role", "KarpenterNodeRole-%s", recipe->config.cluster.name);
    set_selector(recipe, &pool->subnets, "subnetSelectorTerms", spec);
    set_selector(recipe, &pool->security_groups, "securityGroupSelectorTerms", spec);
    set_volume(&pool->volume, spec);

    cJSON *metadata = json_ensure_object(spec, "metadataOptions");
    json_set_string(metadata, "httpTokens", "required");
    json_set_int(metadata, "httpPutResponseHopLimit", 1);
    if (recipe->config.instance.disk_strategy == DISKS_RAID0)
        json_set_string(spec, "instanceStorePolicy", "RAID0");
    if (!v1beta1)
        set_kubelet(recipe, spec);
    AUTO_FREE char *user_data = user_data_make(recipe, MERGED_BY_KARPENTER);
    json_set_string(spec, "userData", user_data);
}

static bool has_object(const cJSON *objects, const char *name)
{
    const cJSON *object = NULL;
    cJSON_ArrayForEach (object, objects) {
        if (text_equal(json_string(object, "metadata.name"), name))
            return true;
    }
    return false;
}

/* Returns whether Karpenter's own count, of whole physical GPUs, is wrong for the type. */
static bool add_overlay(const Recipe *recipe, const char *instance_type, cJSON *objects)
{
    AUTO_JSON cJSON *resources = shape_gpus(recipe, instance_type);
    const GpuType *type = gpu_type_find(instance_type);
    if (!resources)
        return false;
    int counted = type->model->vgpu_subsystem ? 0 : type->count;
    if (!resources->child->next && resources->child->valueint == counted)
        return false;

    /* One that selects by count also holds for a type that is added to the NodePool by hand. */
    bool by_count = counted > 0 && recipe->config.gpu.mig.profiles.count == 0;
    const char *pool_name = recipe->config.pool.name;
    AUTO_FREE char *value = by_count ? xasprintf("%d", counted) : xstrdup(instance_type);
    AUTO_FREE char *name = xasprintf("%s-%s%s", pool_name, value, by_count ? "-gpu" : "");
    if (has_object(objects, name))
        return true;
    cJSON *spec = add_object(objects, "karpenter.sh/v1alpha1", "NodeOverlay", name);
    add_requirement(spec, "karpenter.sh/nodepool", pool_name);
    add_requirement(spec, by_count ? "karpenter.k8s.aws/instance-gpu-count" : TYPE_LABEL, value);
    const cJSON *resource = NULL;
    cJSON_ArrayForEach (resource, resources)
        json_set_printf(json_ensure_object(spec, "capacity"), resource->string, "%d",
                        resource->valueint);
    return true;
}

static void add_overlays(const Recipe *recipe, bool v1beta1, cJSON *objects)
{
    const StringList *types = &recipe->config.pool.instance_types;
    AUTO_JSON cJSON *unusable = cJSON_CreateArray();
    bool needed = false;
    for (size_t i = 0; i < types->count; i++)
        needed |= add_overlay(recipe, types->items[i], v1beta1 ? unusable : objects);
    if (needed)
        recipe_warning(recipe, "gpu.sharing.mode", "node-overlay",
                       v1beta1 ? "move to Karpenter 1.7 or later"
                               : "turn on Karpenter's NodeOverlay feature gate: "
                                 "settings.featureGates.nodeOverlay=true, from version 1.7",
                       "Karpenter counts physical GPUs when it launches nodes, %s",
                       v1beta1 ? "and v1beta1 has no NodeOverlay to correct that"
                               : "unless it reads the NodeOverlay");
}

char *karpenter_make(Recipe *recipe, bool v1beta1)
{
    shape_settle(recipe);
    if (recipe->config.report.resource)
        recipe_warning(recipe, "report.cloudFormation.resource", "no-effect", "remove it",
                       "Karpenter's nodes are in no stack, so none waits for their signals");
    if (recipe->config.report.hook_name)
        recipe_warning(recipe, "report.lifecycleHook.name", "no-effect", "remove it",
                       "Karpenter's nodes are in no Auto Scaling group, so they have no hook");
    AUTO_JSON cJSON *objects = cJSON_CreateArray();
    add_node_pool(recipe, v1beta1, objects);
    add_node_class(recipe, v1beta1, objects);
    add_overlays(recipe, v1beta1, objects);

    Buffer text = {0};
    const cJSON *object = NULL;
    cJSON_ArrayForEach (object, objects) {
        AUTO_FREE char *document = yaml_format(object);
        buffer_printf(&text, "%s%s%s", text.size ? "---\n" : "",
                      text_equal(json_string(object, "kind"), "NodeOverlay")
                          ? "# Karpenter reads this only with its feature gate NodeOverlay on.\n"
                          : "",
                      document);
    }
    return buffer_take(&text);
}
