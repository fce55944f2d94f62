#include "generate/eksctl.h"

#include "aws/partition.h"
#include "catalog/efa_cards.h"
#include "format/yaml.h"
#include "generate/efa.h"
#include "generate/eksctl_commands.h"
#include "generate/eksctl_tags.h"
#include "generate/group.h"
#include "generate/launch_template.h"
#include "generate/node_shape.h"

/* eksctl fails on these two. With no AMI at all it would launch nodes that lack gpuboot. */
#define UNKNOWN_REGION "YOUR-REGION"
#define UNKNOWN_AMI "ami-WITH-GPUBOOT"
/* eksctl's limits for gp3, which are below EC2's. */
#define MAX_IOPS 16000
#define MAX_THROUGHPUT_MIB_S 1000

static char *region_of(const Recipe *recipe)
{
    if (recipe->facts->region)
        return xstrdup(recipe->facts->region);
    /* As in https://ID.gr7.us-west-2.eks.amazonaws.com and https://ID.gr7.us-west-2.api.aws. */
    AUTO_LIST StringList labels = {0};
    if (recipe->config.cluster.endpoint)
        list_split(&labels, recipe->config.cluster.endpoint, "./:");
    for (size_t i = 3; i + 1 < labels.count; i++) {
        const char *label = labels.items[i - 1], *service = labels.items[i];
        if ((text_equal(service, "eks") || text_equal(service, "api")) &&
            (text_equal(labels.items[i + 1], "amazonaws") ||
             text_equal(labels.items[i + 1], "aws")) &&
            region_is_valid(label))
            return xstrdup(label);
    }
    recipe_warning(recipe, "cluster.name", "missing-field", "give it with --region",
                   "eksctl needs the cluster's region, and the file has " UNKNOWN_REGION);
    return xstrdup(UNKNOWN_REGION);
}

static void set_ami(const Recipe *recipe, cJSON *group)
{
    const PoolConfig *pool = &recipe->config.pool;
    /* It picks the form of the userData, and gpuboot reads this one on any distribution. */
    json_set_string(group, "amiFamily", "AmazonLinux2023");
    if (pool->ami_kind == AMI_ID) {
        json_set_string(group, "ami", pool->ami);
    } else if (pool->ami_kind == AMI_NAME) {
        json_set_string(group, "ami", UNKNOWN_AMI);
        if (text_equal(pool->ami, AMI_BAKED_NAME))
            recipe_warning(recipe, "pool.ami", "missing-field",
                           "give --ami for one that has gpuboot, or --url to take a stock one",
                           "the pool names no AMI, and the file has " UNKNOWN_AMI);
    } else if (!text_equal(pool->ami, AMI_NEWEST_STOCK)) {
        recipe_error(recipe, "pool.ami", "not-supported",
                     "give the AMI's id, which 'aws ssm get-parameter' tells",
                     "eksctl cannot look up %s", pool->ami);
    }
}

static void set_instances(const PoolConfig *pool, cJSON *group)
{
    const StringList *types = &pool->instance_types;
    bool spot = pool->capacity_type == CAPACITY_SPOT;
    if (pool->managed) {
        json_set(group, "instanceTypes", json_from_list(types));
        if (spot)
            cJSON_AddTrueToObject(group, "spot");
    } else if (types->count == 1 && !spot) {
        json_set_string(group, "instanceType", types->items[0]);
    } else {
        cJSON *mix = json_ensure_object(group, "instancesDistribution");
        json_set(mix, "instanceTypes", json_from_list(types));
        json_set_int(mix, "onDemandPercentageAboveBaseCapacity", spot ? 0 : 100);
        json_set_string(mix, "spotAllocationStrategy", spot ? "price-capacity-optimized" : NULL);
    }
    json_set_int(group, "minSize", pool->min_size);
    json_set_int(group, "maxSize", pool->max_size);
    json_set_int(group, "desiredCapacity", pool->min_size);
}

static void set_volume(const Recipe *recipe, cJSON *group)
{
    const VolumeConfig *volume = &recipe->config.pool.volume;
    if (volume->iops > MAX_IOPS || volume->throughput_mib_s > MAX_THROUGHPUT_MIB_S)
        recipe_error(recipe,
                     volume->iops > MAX_IOPS ? "pool.volume.iops" : "pool.volume.throughput",
                     "not-supported", "lower it, or use generate launch-template",
                     "eksctl takes a gp3 volume of at most %d IOPS and %d MiB/s", MAX_IOPS,
                     MAX_THROUGHPUT_MIB_S);
    /* Unless it is told, eksctl asks EC2 for the AMI's root device. */
    json_set_string(group, "volumeName",
                    json_string(recipe->config.document, "spec.pool.volume.device"));
    json_set_int(group, "volumeSize", volume->size_gib);
    json_set_string(group, "volumeType", "gp3");
    json_set_int(group, "volumeIOPS", volume->iops);
    json_set_int(group, "volumeThroughput", volume->throughput_mib_s);
    cJSON_AddTrueToObject(group, "volumeEncrypted");
    json_set_string(group, "volumeKmsKeyID", volume->kms_key);
}

static void set_arn(const Recipe *recipe, const char *path, const char *value, cJSON *group,
                    const char *key)
{
    if (value && !text_after(value, "arn:"))
        recipe_error(recipe, path, "not-supported", "give its ARN",
                     "eksctl cannot find %s by a name such as %s", path, value);
    else if (value)
        json_set_string(json_ensure_object(group, "iam"), key, value);
}

static void set_iam(const Recipe *recipe, cJSON *group)
{
    const PoolConfig *pool = &recipe->config.pool;
    set_arn(recipe, "pool.role", pool->role, group, "instanceRoleARN");
    if (!pool->managed)
        set_arn(recipe, "pool.instanceProfile", pool->instance_profile, group,
                "instanceProfileARN");
    if (!pool->role && !json_member(group, "iam") && pool->take_over_url &&
        text_after(pool->take_over_url, "s3://"))
        recipe_warning(recipe, "pool.takeOver.url", "missing-field",
                       "give --role with the ARN of one that has s3:GetObject, or an https URL",
                       "eksctl will make a node role, which cannot fetch gpuboot from S3");
    if (!pool->role && !pool->instance_profile && !json_member(group, "iam"))
        shape_check_new_role(recipe, "eksctl");
    /* IMDSv2 with a hop limit of 1, as in a launch template. */
    cJSON_AddTrueToObject(group, "disablePodIMDS");
}

static void set_network(const PoolConfig *pool, cJSON *group)
{
    cJSON_AddTrueToObject(group, "privateNetworking");
    if (pool->subnets.count > 0)
        json_set(group, "subnets", json_from_list(&pool->subnets));
    if (pool->security_groups.count > 0)
        json_set(json_ensure_object(group, "securityGroups"), "attachIDs",
                 json_from_list(&pool->security_groups));
}

/* eksctl lays the interfaces out itself: one of the type "efa" on each card. */
static void check_efa(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    const char *type = pool->instance_types.items[0];
    if (efa_cards_find(type).first != 0)
        recipe_error(recipe, "pool.efa", "not-supported", "use generate launch-template",
                     "eksctl asks for an EFA on network card 0, where a %s has none", type);
    if (pool->subnets.count > 1)
        recipe_error(recipe, "pool.subnets", "not-supported", "name one",
                     "eksctl refuses a node group with EFAs in several subnets");
    if (pool->managed || pool->placement_group || !pool->capacity_reservation)
        return;
    recipe_error(recipe, "pool.efa", "not-supported",
                 pool->capacity_type == CAPACITY_BLOCK
                     ? "give --managed, or use generate launch-template"
                     : "name the reservation's placement group, or give --managed",
                 "eksctl gives a self-managed group with EFAs a new placement group, which the "
                 "reservation is not in");
}

static void set_training(const Recipe *recipe, cJSON *group)
{
    const PoolConfig *pool = &recipe->config.pool;
    if (efa_count(recipe) > 0) {
        check_efa(recipe);
        cJSON_AddTrueToObject(group, "efaEnabled");
    }
    if (pool->placement_group)
        json_set_string(json_ensure_object(group, "placement"), "groupName", pool->placement_group);
    if (pool->capacity_reservation)
        json_set_string(json_ensure_object(group, "capacityReservation.capacityReservationTarget"),
                        "capacityReservationID", pool->capacity_reservation);
    if (pool->capacity_type == CAPACITY_BLOCK)
        json_set_string(json_ensure_object(group, "instanceMarketOptions"), "marketType",
                        "capacity-block");
    if ((pool->efa || pool->placement_group || pool->capacity_reservation) &&
        pool->subnets.count == 0)
        recipe_warning(recipe, "pool.subnets", "missing-field",
                       "name a subnet with pool.subnets or --subnet",
                       "these nodes belong in one Availability Zone, and eksctl would spread them "
                       "over all of the cluster's");
}

static bool keeps_efa_plugin_off(const Taint *taint)
{
    return !text_equal(taint->effect, "PreferNoSchedule") &&
           !text_equal(taint->key, "CriticalAddonsOnly") &&
           !(text_equal(taint->key, "aws.amazon.com/efa") &&
             text_equal(taint->effect, "NoSchedule"));
}

/* The node has them from its userData. These are for EKS, and for the plugins of eksctl. */
static void set_labels_and_taints(const Recipe *recipe, cJSON *group)
{
    AUTO_TAINTS TaintList taints = {0};
    if (recipe->config.pool.managed) {
        AUTO_JSON cJSON *labels = group_managed_labels(recipe);
        if (labels->child)
            json_set(group, "labels", TAKE(labels));
        group_managed_taints(recipe, &taints);
    } else {
        shape_lasting_taints(recipe, &taints);
    }
    for (const Taint *taint = taints.items; taint < taints.items + taints.count; taint++) {
        if (recipe->config.pool.efa && keeps_efa_plugin_off(taint))
            recipe_warning(recipe, "kubelet.taints", "conflict",
                           "add a toleration to its DaemonSet in kube-system",
                           "the EFA device plugin that eksctl installs does not tolerate %s, so "
                           "the nodes would offer no EFA",
                           taint->key);
        cJSON *entry = json_append_object(group, "taints");
        json_set_string(entry, "key", taint->key);
        json_set_string(entry, "value", *taint->value ? taint->value : NULL);
        json_set_string(entry, "effect", taint->effect);
    }
}

static void check_what_eksctl_lacks(const Recipe *recipe)
{
    static const char *const without_effect[] = {
        "pool.cpuLimit",         "pool.expireAfter",          "pool.consolidation",
        "pool.consolidateAfter", "report.lifecycleHook.name", "report.cloudFormation.resource"};
    if (recipe->config.pool.warm_size)
        recipe_error(recipe, "pool.warmPool", "not-supported",
                     "remove it, or use generate launch-template", "eksctl makes no warm pool");
    for (size_t i = 0; i < ARRAY_SIZE(without_effect); i++) {
        if (json_at(json_member(recipe->config.document, "spec"), without_effect[i]))
            recipe_warning(recipe, without_effect[i], "no-effect",
                           "remove it, unless another tool acts on it",
                           "a node group of eksctl has nothing for %s", without_effect[i]);
    }
}

static const char *heading(const Config *config)
{
    if (!config->gpu.enabled)
        return "# eksctl create nodegroup --config-file THIS-FILE\n";
    if (config->gpu.offerer == OFFERER_OTHER_PLUGIN)
        return "# eksctl create nodegroup --config-file THIS-FILE --install-nvidia-plugin=false\n"
               "# Install NVIDIA's device plugin with the values of `gpuboot generate "
               "device-plugin`.\n# The copy that eksctl would install has none of those "
               "settings.\n";
    return "# eksctl create nodegroup --config-file THIS-FILE --install-nvidia-plugin=false\n"
           "# NVIDIA's device plugin must not be installed, since gpuboot offers the GPUs.\n";
}

char *eksctl_make(Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    launch_template_settle_pool(recipe);
    check_what_eksctl_lacks(recipe);

    AUTO_JSON cJSON *file = cJSON_CreateObject();
    AUTO_FREE char *region = region_of(recipe);
    json_set_string(file, "apiVersion", "eksctl.io/v1alpha5");
    json_set_string(file, "kind", "ClusterConfig");
    json_set_string(json_ensure_object(file, "metadata"), "name", recipe->config.cluster.name);
    json_set_string(json_member(file, "metadata"), "region", region);

    cJSON *group = json_append_object(file, pool->managed ? "managedNodeGroups" : "nodeGroups");
    json_set_string(group, "name", pool->name);
    set_ami(recipe, group);
    set_instances(pool, group);
    set_volume(recipe, group);
    set_iam(recipe, group);
    set_network(pool, group);
    set_training(recipe, group);
    set_labels_and_taints(recipe, group);
    eksctl_tags_set(recipe, group);
    eksctl_commands_set(recipe, group);
    AUTO_FREE char *text = yaml_format(file);
    return xasprintf("%s%s", heading(&recipe->config), text);
}
