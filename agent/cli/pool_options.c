#include "cli/pool_options.h"

#include "config/fields.h"

/* clang-format off */
static const struct {
    const char *name;
    const char *placeholder; /* NULL for an option with no value */
    const char *field;
    PoolOptionUsers users;
    const char *help;
} rows[] = {
    {"name", "NAME", "pool.name", FOR_POOLS | FOR_DEVICE_PLUGIN, "The pool's name (default: gpu)"},
    {"instance-type", "TYPE", "pool.instanceTypes", FOR_NODES | FOR_DEVICE_PLUGIN,
     "Such as g4dn.xlarge; repeat it, or use commas"},
    {"url", "URL", "pool.takeOver.url", FOR_NODES,
     "Take a stock AMI over, with the tarball at https://... or s3://..."},
    {"sha256", "HEX", "pool.takeOver.sha256", FOR_NODES, "That tarball's checksum"},
    {"ami", "AMI", "pool.ami", FOR_LAUNCHES,
     "An id, an SSM path, al2023@VERSION, or for Karpenter and Terraform a name"},
    {"capacity-type", "TYPE", "pool.capacityType", FOR_LAUNCHES,
     "on-demand (the default), spot, reserved, capacity-block, any"},
    {"capacity-reservation", "ID", "pool.capacityReservation", FOR_LAUNCHES,
     "For reserved and capacity-block"},
    {"efa", NULL, "pool.efa", FOR_LAUNCHES, "Attach every EFA interface that the type can have"},
    {"placement-group", "NAME", "pool.placementGroup", FOR_LAUNCHES, "Launch into this group"},
    {"tag", "KEY=VALUE", "pool.tags", FOR_LAUNCHES, "Of instances and volumes; may be repeated"},
    {"role", "ROLE", "pool.role", FOR_LAUNCHES, "The nodes' IAM role, by name or ARN"},
    {"instance-profile", "PROFILE", "pool.instanceProfile", FOR_LAUNCHES, "In place of the role"},
    {"subnet", "SUBNET", "pool.subnets", FOR_LAUNCHES,
     "An id, or for Karpenter a tag as KEY=VALUE; may be repeated"},
    {"security-group", "GROUP", "pool.securityGroups", FOR_LAUNCHES, "Likewise"},
    {"volume-size", "SIZE", "pool.volume.size", FOR_LAUNCHES, "Of the root volume (default: 100Gi)"},
    {"volume-iops", "N", "pool.volume.iops", FOR_LAUNCHES, "Its IOPS (default: 3000)"},
    {"volume-throughput", "N", "pool.volume.throughput", FOR_LAUNCHES, "Its MiB/s (default: 500)"},
    {"volume-device", "PATH", "pool.volume.device", FOR_LAUNCHES,
     "The AMI's root device (default: /dev/xvda, or by the AMI's name)"},
    {"volume-kms-key", "KEY", "pool.volume.kmsKey", FOR_LAUNCHES,
     "Its key (default: the account's for EBS)"},
    {"cpu-limit", "N", "pool.cpuLimit", FOR_KARPENTER, "The pool's most vCPUs (default: 1000)"},
    {"expire-after", "TIME", "pool.expireAfter", FOR_KARPENTER,
     "A node's longest life, or Never (default: 720h)"},
    {"consolidation", "POLICY", "pool.consolidation", FOR_KARPENTER,
     "WhenEmpty (the default) or WhenEmptyOrUnderutilized"},
    {"consolidate-after", "TIME", "pool.consolidateAfter", FOR_KARPENTER,
     "How long such a node is kept, or Never (default: 5m)"},
    {"min-size", "N", "pool.minSize", FOR_GROUPS, "The group's fewest nodes (default: 0)"},
    {"max-size", "N", "pool.maxSize", FOR_GROUPS, "Its most (default: 10)"},
    {"warm-pool", "N", "pool.warmPool", FOR_LAUNCH_TEMPLATE,
     "Keep N instances prepared and stopped, with a lifecycle hook"},
    {"managed", NULL, "pool.managed", FOR_GROUPS, "For an EKS managed node group"},
};
/* clang-format on */
_Static_assert(ARRAY_SIZE(rows) == POOL_OPTION_COUNT, "POOL_OPTION_COUNT counts the rows");

void pool_options_add(PoolOptions *given, PoolOptionUsers user, Option **options, size_t *count)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (rows[i].users & user)
            *ARRAY_APPEND(*options, *count) =
                (Option){rows[i].name, rows[i].placeholder, rows[i].help,
                         .flag = rows[i].placeholder ? NULL : &given->flags[i],
                         .values = rows[i].placeholder ? &given->values[i] : NULL};
    }
}

const char *pool_options_find_empty(const PoolOptions *given)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        for (size_t j = 0; j < given->values[i].count; j++) {
            const char *value = given->values[i].items[j];
            if (!value[strspn(value, " ,")])
                return rows[i].name;
        }
    }
    return NULL;
}

static cJSON *tags_of(const StringList *pairs)
{
    cJSON *tags = cJSON_CreateObject();
    for (size_t i = 0; i < pairs->count; i++) {
        const char *equals = strchr(pairs->items[i], '=');
        AUTO_FREE char *key = xstrndup(pairs->items[i], strcspn(pairs->items[i], "="));
        json_set_string(tags, key, equals ? equals + 1 : "");
    }
    return tags;
}

static cJSON *value_of(const Field *field, const StringList *values)
{
    if (field->type == FIELD_TAGS)
        return tags_of(values);
    if (field->type != FIELD_TEXT_OR_LIST)
        return cJSON_CreateString(values->items[values->count - 1]);
    AUTO_LIST StringList items = {0};
    for (size_t i = 0; i < values->count; i++)
        list_split(&items, values->items[i], ",");
    for (size_t i = 0; i < items.count; i++)
        (void)text_trim(items.items[i]);
    return json_from_list(&items);
}

cJSON *pool_options_overrides(const PoolOptions *given)
{
    cJSON *overrides = cJSON_CreateObject();
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (given->values[i].count == 0 && !given->flags[i])
            continue;
        const Field *field = field_find(rows[i].field);
        AUTO_FREE char *option = xasprintf("--%s", rows[i].name);
        AUTO_FREE char *section = xstrndup(field->path, (size_t)(field_name(field) - field->path));
        json_set(json_ensure_object(json_ensure_object(overrides, option), section),
                 field_name(field),
                 given->flags[i] ? cJSON_CreateTrue() : value_of(field, &given->values[i]));
    }
    return overrides;
}

void pool_options_clear(PoolOptions *given)
{
    for (size_t i = 0; i < POOL_OPTION_COUNT; i++)
        list_clear(&given->values[i]);
}
