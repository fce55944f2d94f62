#include "generate/group.h"

#include <ctype.h>

#include "catalog/gpu_types.h"
#include "generate/autoscaler_tags.h"
#include "generate/launch_template.h"
#include "generate/node_shape.h"

/* Longer than the driver's deadline, so that gpuboot's own verdict comes first. */
#define HOOK_TIMEOUT_S 3600
/* Of a label's or a taint's key in a managed node group. */
#define EKS_KEY_LIMIT 63

static void set_mixed_types(const PoolConfig *pool, cJSON *launch_template, cJSON *group)
{
    cJSON *choices = json_ensure_object(group, "MixedInstancesPolicy.LaunchTemplate");
    json_set(choices, "LaunchTemplateSpecification", launch_template);
    for (size_t i = 0; i < pool->instance_types.count; i++)
        json_set_string(json_append_object(choices, "Overrides"), "InstanceType",
                        pool->instance_types.items[i]);
    if (pool->capacity_type != CAPACITY_SPOT)
        return;
    cJSON *shares = json_ensure_object(group, "MixedInstancesPolicy.InstancesDistribution");
    json_set_int(shares, "OnDemandPercentageAboveBaseCapacity", 0);
    json_set_string(shares, "SpotAllocationStrategy", "price-capacity-optimized");
}

static void set_group_name(const Recipe *recipe, cJSON *request)
{
    AUTO_FREE char *name = launch_template_name(recipe);
    const char *given = recipe->config.report.hook_group;
    json_set_string(request, "AutoScalingGroupName", given ? given : name);
}

cJSON *group_auto_scaling(const Recipe *recipe, cJSON *launch_template)
{
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *group = cJSON_CreateObject();
    /* The policy that lets a node complete its hook names the group, so a stack may not choose. */
    if (launch_template_hook(recipe))
        set_group_name(recipe, group);
    json_set_int(group, "MinSize", pool->min_size);
    json_set_int(group, "MaxSize", pool->max_size);
    if (pool->instance_types.count > 1)
        set_mixed_types(pool, launch_template, group);
    else
        json_set(group, "LaunchTemplate", launch_template);

    /* Made with the group, it is there before the first instance. */
    if (launch_template_hook(recipe)) {
        cJSON *hook = json_append_object(group, "LifecycleHookSpecificationList");
        json_set_string(hook, "LifecycleHookName", launch_template_hook(recipe));
        json_set_string(hook, "LifecycleTransition", "autoscaling:EC2_INSTANCE_LAUNCHING");
        json_set_int(hook, "HeartbeatTimeout", HOOK_TIMEOUT_S);
        json_set_string(hook, "DefaultResult", "ABANDON");
    }
    AUTO_JSON cJSON *tags = autoscaler_tags(recipe);
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, tags) {
        cJSON *tag = json_append_object(group, "Tags");
        json_set_string(tag, "Key", each->string);
        json_set_string(tag, "Value", each->valuestring);
        cJSON_AddFalseToObject(tag, "PropagateAtLaunch");
    }
    return group;
}

/* The node still gets what EKS refuses, from its userData. */
static bool eks_takes(const Recipe *recipe, const char *key, const char *value)
{
    AUTO_FREE char *domain = xasprintf(".%.*s", (int)strcspn(key, "/"), key);
    if (strlen(key) <= EKS_KEY_LIMIT && !text_equal(value, "") &&
        !text_ends_with(domain, ".kubernetes.io") && !text_ends_with(domain, ".k8s.io") &&
        !text_ends_with(domain, ".eks.amazonaws.com"))
        return true;
    recipe_warning(recipe, "pool.managed", "left-out",
                   "if pods depend on it, keep a node running with pool.minSize",
                   "a managed node group cannot have %s, so the cluster autoscaler does not "
                   "know it",
                   key);
    return false;
}

cJSON *group_managed_labels(const Recipe *recipe)
{
    AUTO_JSON cJSON *labels = autoscaler_labels(recipe);
    cJSON *taken = cJSON_CreateObject();
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, labels) {
        if (eks_takes(recipe, each->string, each->valuestring))
            json_set_string(taken, each->string, each->valuestring);
    }
    return taken;
}

void group_managed_taints(const Recipe *recipe, TaintList *ret)
{
    AUTO_TAINTS TaintList taints = {0};
    shape_lasting_taints(recipe, &taints);
    for (size_t i = 0; i < taints.count; i++) {
        if (eks_takes(recipe, taints.items[i].key, NULL))
            taints_add(ret, &taints.items[i]);
    }
}

static void set_labels_and_taints(const Recipe *recipe, cJSON *group)
{
    AUTO_JSON cJSON *labels = group_managed_labels(recipe);
    if (labels->child)
        json_set(group, "Labels", TAKE(labels));
    AUTO_TAINTS TaintList taints = {0};
    group_managed_taints(recipe, &taints);
    for (size_t i = 0; i < taints.count; i++) {
        const Taint *taint = &taints.items[i];
        cJSON *entry = json_append_object(group, "Taints");
        json_set_string(entry, "Key", taint->key);
        json_set_string(entry, "Value", *taint->value ? taint->value : NULL);
        json_set_string(entry, "Effect",
                        text_equal(taint->effect, "NoSchedule")  ? "NO_SCHEDULE"
                        : text_equal(taint->effect, "NoExecute") ? "NO_EXECUTE"
                                                                 : "PREFER_NO_SCHEDULE");
    }
}

cJSON *group_managed(const Recipe *recipe, cJSON *launch_template)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *type = pool->instance_types.items[0];
    cJSON *group = cJSON_CreateObject();
    json_set_string(group, "ClusterName", recipe->config.cluster.name);
    json_set(group, "LaunchTemplate", launch_template);
    if (launch_template_leaves_ami_to_eks(recipe))
        json_set_printf(group, "AmiType", "AL2023_%s_%s",
                        instance_type_is_arm(type) ? "ARM_64" : "x86_64",
                        gpu_type_looks_nvidia(type) ? "NVIDIA" : "STANDARD");
    /* A block's type is in the template, and EKS refuses it in both. */
    if (pool->capacity_type != CAPACITY_BLOCK)
        json_set(group, "InstanceTypes", json_from_list(&pool->instance_types));
    json_set_string(group, "CapacityType",
                    pool->capacity_type == CAPACITY_SPOT    ? "SPOT"
                    : pool->capacity_type == CAPACITY_BLOCK ? "CAPACITY_BLOCK"
                                                            : "ON_DEMAND");
    cJSON *scaling = json_ensure_object(group, "ScalingConfig");
    json_set_int(scaling, "MinSize", pool->min_size);
    json_set_int(scaling, "MaxSize", pool->max_size);
    json_set_int(scaling, "DesiredSize", pool->min_size);
    if (pool->warm_size) {
        cJSON *warm = group_warm_pool(recipe);
        json_set_string(warm, "PoolState", "STOPPED");
        cJSON_AddTrueToObject(warm, "Enabled");
        json_set(group, "WarmPoolConfig", warm);
    }
    set_labels_and_taints(recipe, group);
    json_set(group, "Tags", autoscaler_tags(recipe));
    return group;
}

cJSON *group_warm_pool(const Recipe *recipe)
{
    cJSON *warm = cJSON_CreateObject();
    json_set_string(warm, "PoolState", "Stopped");
    /* With the two alike, the pool has this size whatever the group's is. */
    json_set_int(warm, "MinSize", recipe->config.pool.warm_size);
    json_set_int(warm, "MaxGroupPreparedCapacity", recipe->config.pool.warm_size);
    return warm;
}

/* EKS's API has CloudFormation's names, but for their first letter. */
static void lower_first_letters(cJSON *value)
{
    cJSON *member = NULL;
    cJSON_ArrayForEach (member, value) {
        if (member->string)
            *member->string = (char)tolower((unsigned char)*member->string);
        if (!text_equal(member->string, "labels") && !text_equal(member->string, "tags"))
            lower_first_letters(member);
    }
}

static cJSON *managed_request(const Recipe *recipe, const char *template_name)
{
    const PoolConfig *pool = &recipe->config.pool;
    if (!pool->role || !text_after(pool->role, "arn:"))
        recipe_error(recipe, "pool.role", "missing-field", "give it with pool.role or --role",
                     "a managed node group needs the ARN of its role");
    cJSON *reference = cJSON_CreateObject();
    json_set_string(reference, "Name", template_name);
    cJSON *group = group_managed(recipe, reference);
    json_set_string(group, "NodegroupName", pool->name);
    json_set_string(group, "NodeRole", pool->role);
    json_set(group, "Subnets", json_from_list(&pool->subnets));
    lower_first_letters(group);
    return group;
}

cJSON *group_request(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    AUTO_FREE char *template_name = launch_template_name(recipe);
    if (pool->subnets.count == 0)
        recipe_error(recipe, "pool.subnets", "missing-field",
                     "give their ids with pool.subnets or --subnet", "a group needs subnets");
    if (pool->managed)
        return managed_request(recipe, template_name);

    cJSON *reference = cJSON_CreateObject();
    json_set_string(reference, "LaunchTemplateName", template_name);
    json_set_string(reference, "Version", "$Latest");
    cJSON *group = group_auto_scaling(recipe, reference);
    AUTO_FREE char *subnets = list_join(&pool->subnets, ",");
    set_group_name(recipe, group);
    json_set_string(group, "VPCZoneIdentifier", subnets);
    return group;
}

cJSON *group_warm_pool_request(const Recipe *recipe)
{
    if (!recipe->config.pool.warm_size)
        recipe_error(recipe, "pool.warmPool", "missing-field",
                     "set pool.warmPool, or give --warm-pool to this and the other formats",
                     "the pool has no warm instances");
    else if (recipe->config.pool.managed)
        recipe_error(recipe, "pool.warmPool", "conflict", "use --format group, which has it",
                     "the warm pool of a managed node group is made by EKS, with the group");
    cJSON *request = group_warm_pool(recipe);
    set_group_name(recipe, request);
    return request;
}
