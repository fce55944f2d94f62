#include "generate/launch_template.h"

#include "base/codec.h"
#include "base/version.h"
#include "catalog/gpu_types.h"
#include "generate/launch_template_training.h"
#include "generate/node_shape.h"
#include "generate/root_device.h"
#include "generate/user_data.h"

static void check_ids(const Recipe *recipe, const char *path, const StringList *given)
{
    for (size_t i = 0; i < given->count; i++) {
        if (strchr(given->items[i], '='))
            recipe_error(recipe, path, "not-supported", "give ids",
                         "only Karpenter finds %s by a tag such as %s", path, given->items[i]);
    }
}

static void check_managed(const Recipe *recipe)
{
    const Config *config = &recipe->config;
    if (config->pool.security_groups.count > 0)
        recipe_warning(
            recipe, "pool.securityGroups", "replaces-default",
            "name the cluster's security group too, or none",
            "a managed node group that names security groups does not get the cluster's");
    if (config->pool.warm_size)
        recipe_warning(recipe, "pool.warmPool", "no-effect",
                       "to be sure that they are prepared, leave pool.managed out",
                       "EKS decides when a warm instance stops, which can be before gpuboot has "
                       "its driver and images in place");
    if (config->report.resource)
        recipe_warning(recipe, "report.cloudFormation.resource", "no-effect",
                       "remove it, unless another resource waits for these signals",
                       "a managed node group waits for no signal from its nodes");
}

const char *launch_template_hook(const Recipe *recipe)
{
    const Config *config = &recipe->config;
    if (config->report.hook_name)
        return config->report.hook_name;
    return config->pool.warm_size && !config->pool.managed ? DEFAULT_HOOK_NAME : NULL;
}

void launch_template_settle_pool(Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    shape_settle(recipe);
    check_ids(recipe, "pool.subnets", &pool->subnets);
    check_ids(recipe, "pool.securityGroups", &pool->security_groups);
    if (pool->ami_kind == AMI_NAME && !text_equal(pool->ami, AMI_BAKED_NAME))
        recipe_error(recipe, "pool.ami", "not-supported", "give its id, or an SSM parameter's path",
                     "only Karpenter finds an AMI by a name such as %s", pool->ami);
    if (pool->capacity_type == CAPACITY_ANY)
        recipe_error(recipe, "pool.capacityType", "not-supported", "make a group for each",
                     "a group has either on-demand or spot capacity");
    if (pool->managed && pool->instance_profile)
        recipe_warning(recipe, "pool.instanceProfile", "no-effect", "give pool.role instead",
                       "a managed node group makes its own instance profile");
    launch_template_training_check(recipe);
}

void launch_template_settle(Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *hook = launch_template_hook(recipe);
    launch_template_settle_pool(recipe);
    if (hook && pool->managed)
        recipe_error(recipe, "report.lifecycleHook.name", "conflict", "remove one of the two",
                     "the lifecycle hooks of a managed node group are EKS's own");
    if (pool->managed)
        check_managed(recipe);
    if (hook)
        json_set_string(json_ensure_object(recipe->document, "spec.report.lifecycleHook"), "name",
                        hook);
}

char *launch_template_name(const Recipe *recipe)
{
    return xasprintf("%.80s-%s", recipe->config.cluster.name, recipe->config.pool.name);
}

bool launch_template_leaves_ami_to_eks(const Recipe *recipe)
{
    return recipe->config.pool.managed && text_equal(recipe->config.pool.ami, AMI_NEWEST_STOCK);
}

char *launch_template_ami_parameter(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *kubelet = recipe->facts->kubelet_version;
    if (pool->ami_kind == AMI_SSM_PARAMETER)
        return xstrdup(pool->ami);
    if (pool->ami_kind != AMI_ALIAS || !kubelet)
        return NULL;

    const char *type = pool->instance_types.items[0];
    const char *cpu = instance_type_is_arm(type) ? "arm64" : "x86_64";
    const char *variant = gpu_type_looks_nvidia(type) ? "nvidia" : "standard";
    AUTO_FREE char *version =
        xasprintf("%ld.%ld", version_part(kubelet, 0), version_part(kubelet, 1));
    AUTO_FREE char *release = text_equal(pool->ami, AMI_NEWEST_STOCK)
                                  ? xstrdup("recommended")
                                  : xasprintf("amazon-eks-node-al2023-%s-%s-%s-%s", cpu, variant,
                                              version, text_after(pool->ami, AMI_ALIAS_PREFIX));
    return xasprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/%s/image_id",
                     version, cpu, variant, release);
}

static void set_volume(const Recipe *recipe, cJSON *data)
{
    const VolumeConfig *volume = &recipe->config.pool.volume;
    cJSON *mapping = json_append_object(data, "BlockDeviceMappings");
    json_set_string(mapping, "DeviceName", root_device(recipe));
    cJSON *ebs = json_ensure_object(mapping, "Ebs");
    json_set_int(ebs, "VolumeSize", volume->size_gib);
    json_set_string(ebs, "VolumeType", "gp3");
    json_set_int(ebs, "Iops", volume->iops);
    json_set_int(ebs, "Throughput", volume->throughput_mib_s);
    cJSON_AddTrueToObject(ebs, "Encrypted");
    json_set_string(ebs, "KmsKeyId", volume->kms_key);
    cJSON_AddTrueToObject(ebs, "DeleteOnTermination");
}

/* A managed node group refuses a template that has any of these. */
static void set_self_managed(const Recipe *recipe, cJSON *data)
{
    const PoolConfig *pool = &recipe->config.pool;
    json_set_string(data, "InstanceType", pool->instance_types.items[0]);
    if (pool->instance_profile)
        json_set_string(json_ensure_object(data, "IamInstanceProfile"),
                        text_after(pool->instance_profile, "arn:") ? "Arn" : "Name",
                        pool->instance_profile);
    /* A group of several types takes it in its own policy instead. */
    if (pool->capacity_type == CAPACITY_SPOT && pool->instance_types.count == 1)
        json_set_string(json_ensure_object(data, "InstanceMarketOptions"), "MarketType", "spot");
}

static void add_tags(cJSON *data, const char *resource_type, const cJSON *tags)
{
    if (!tags || !tags->child)
        return;
    cJSON *tagging = json_append_object(data, "TagSpecifications");
    json_set_string(tagging, "ResourceType", resource_type);
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, tags) {
        cJSON *tag = json_append_object(tagging, "Tags");
        json_set_string(tag, "Key", each->string);
        json_set_string(tag, "Value", each->valuestring);
    }
}

static void set_tags(const Recipe *recipe, cJSON *data)
{
    const PoolConfig *pool = &recipe->config.pool;
    AUTO_JSON cJSON *of_instances = cJSON_CreateObject();
    AUTO_FREE char *owner = xasprintf("kubernetes.io/cluster/%s", recipe->config.cluster.name);
    if (!pool->managed)
        json_set_string(of_instances, owner, "owned");
    if (pool->tags)
        json_merge(of_instances, pool->tags);
    add_tags(data, "instance", of_instances);
    add_tags(data, "volume", pool->tags);
}

bool launch_template_lacks_security_groups(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    return pool->security_groups.count == 0 && (!pool->managed || pool->efa);
}

void launch_template_set_security_groups(cJSON *data, const cJSON *groups)
{
    /* EC2 refuses groups for the whole instance beside a list of its interfaces. */
    cJSON *interfaces = json_member(data, "NetworkInterfaces"), *interface = NULL;
    cJSON_ArrayForEach (interface, interfaces)
        json_set(interface, "Groups", cJSON_Duplicate(groups, true));
    if (!interfaces)
        json_set(data, "SecurityGroupIds", cJSON_Duplicate(groups, true));
}

cJSON *launch_template_settings(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *data = cJSON_CreateObject();
    if (pool->ami_kind == AMI_ID)
        json_set_string(data, "ImageId", pool->ami);
    if (!pool->managed)
        set_self_managed(recipe, data);
    set_tags(recipe, data);
    launch_template_training_set(recipe, data);
    AUTO_JSON cJSON *groups = json_from_list(&pool->security_groups);
    if (groups->child)
        launch_template_set_security_groups(data, groups);
    set_volume(recipe, data);

    cJSON *metadata = json_ensure_object(data, "MetadataOptions");
    json_set_string(metadata, "HttpEndpoint", "enabled");
    json_set_string(metadata, "HttpTokens", "required");
    json_set_int(metadata, "HttpPutResponseHopLimit", 1);
    return data;
}

cJSON *launch_template_data(const Recipe *recipe)
{
    cJSON *data = launch_template_settings(recipe);
    AUTO_FREE char *user_data =
        user_data_make(recipe, launch_template_leaves_ami_to_eks(recipe) ? MERGED_BY_NODE_GROUP
                                                                         : MERGED_BY_NOBODY);
    json_set_string(data, "UserData", user_data);
    return data;
}

static void set_ami_by_parameter(const Recipe *recipe, cJSON *data)
{
    const PoolConfig *pool = &recipe->config.pool;
    AUTO_FREE char *parameter = launch_template_ami_parameter(recipe);
    if (pool->managed && (parameter || pool->ami_kind == AMI_ALIAS))
        recipe_error(recipe, "pool.ami", "not-supported",
                     "give the AMI's id, or use --format cloudformation",
                     "a managed node group cannot look an AMI up in SSM");
    else if (parameter)
        json_set_printf(data, "ImageId", "resolve:ssm:%s", parameter);
    else
        recipe_warning(recipe, "pool.ami", "missing-field",
                       pool->ami_kind == AMI_ALIAS
                           ? "give the cluster's version with --kubelet-version, or give --ami"
                           : "give --ami for one that has gpuboot, or --url to take a stock one",
                       "the launch template names no AMI");
}

cJSON *launch_template_request(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    cJSON *data = launch_template_data(recipe);
    const char *user_data = json_string(data, "UserData");
    AUTO_FREE char *encoded = base64_encode(user_data, strlen(user_data));
    json_set_string(data, "UserData", encoded);
    if (pool->ami_kind != AMI_ID && !launch_template_leaves_ami_to_eks(recipe))
        set_ami_by_parameter(recipe, data);
    if (!pool->managed && !pool->instance_profile)
        recipe_warning(recipe, "pool.role", "missing-field",
                       "set pool.instanceProfile, or give --instance-profile",
                       "the launch template has no instance profile, without which no node joins");
    if (launch_template_lacks_security_groups(recipe))
        recipe_warning(recipe, "pool.securityGroups", "missing-field",
                       "give the cluster's with pool.securityGroups or --security-group",
                       "the launch template has no security group, so %s",
                       pool->efa ? "its EFAs may get the VPC's default"
                                 : "it gets the VPC's default");
    if (pool->warm_size && !pool->managed)
        recipe_warning(
            recipe, "pool.warmPool", "further-calls",
            "write their input with --format group and --format warm-pool",
            "the warm pool and its lifecycle hook belong to the group, not the template");

    cJSON *request = cJSON_CreateObject();
    AUTO_FREE char *name = launch_template_name(recipe);
    json_set_string(request, "LaunchTemplateName", name);
    json_set(request, "LaunchTemplateData", data);
    return request;
}
