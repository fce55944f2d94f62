#include "catalog/gpu_types.h"
#include "config/validate.h"

#define INSTANCE_TYPE_LIMIT 20 /* a managed node group's */
#define SELECTOR_LIMIT 30      /* an EC2NodeClass's */

static void check_volume(Merge *merge, const VolumeConfig *volume)
{
    long long iops = volume->iops;
    long long needed = volume->throughput_mib_s * VOLUME_IOPS_PER_MIB_S;
    if (iops < needed)
        field_error(merge, "pool.volume.iops", "conflict", "raise the IOPS, or leave them out",
                    "a gp3 volume needs %lld IOPS for %lld MiB/s, and has %lld", needed,
                    (long long)volume->throughput_mib_s, iops);
    if (iops > VOLUME_BASE_IOPS && iops > volume->size_gib * VOLUME_MAX_IOPS_PER_GIB)
        field_error(merge, "pool.volume.size", "conflict", "raise the size, or lower the IOPS",
                    "a gp3 volume has at most %d IOPS for each GiB, so %lldGi cannot have %lld",
                    VOLUME_MAX_IOPS_PER_GIB, (long long)volume->size_gib, iops);
}

static void check_image(Merge *merge, const PoolConfig *pool)
{
    if (merge_was_refused(merge, "pool.takeOver.url") ||
        merge_was_refused(merge, "pool.takeOver.sha256"))
        return;
    if (pool->take_over_url && !pool->take_over_sha256)
        field_error(merge, "pool.takeOver.url", "missing-field",
                    "add sha256 or --sha256, as sha256sum prints it",
                    "pool.takeOver.url would run as root unchecked, since it has no sha256");
    else if (pool->take_over_sha256 && !pool->take_over_url)
        field_error(merge, "pool.takeOver.sha256", "missing-field", "add url or --url",
                    "pool.takeOver has a checksum but no url");
    else if (pool->ami_kind == AMI_ALIAS && !pool->take_over_url && !merge->options->edits_class)
        field_error(merge, "pool.ami", "missing-field",
                    "say where to fetch it, with pool.takeOver or --url and --sha256",
                    "%s is a stock AMI, which has no gpuboot", pool->ami);
}

static void check_architecture(Merge *merge, const PoolConfig *pool)
{
    const StringList *types = &pool->instance_types;
    for (size_t i = 1; i < types->count; i++) {
        if (instance_type_is_arm(types->items[i]) != instance_type_is_arm(types->items[0]))
            field_error(merge, "pool.instanceTypes", "conflict", "make a pool for each",
                        "%s and %s have different CPU architectures", types->items[0],
                        types->items[i]);
    }
}

static void check_count(Merge *merge, const char *path, const StringList *list, size_t limit)
{
    if (list->count > limit)
        field_error(merge, path, "limit", "list fewer", "%s has more than %zu entries", path,
                    limit);
}

static void check_tags(Merge *merge, const char *path, const StringList *selectors)
{
    check_count(merge, path, selectors, SELECTOR_LIMIT);
    for (size_t i = 0; i < selectors->count && i < SELECTOR_LIMIT; i++) {
        size_t key_length = strcspn(selectors->items[i], "=");
        for (size_t j = 0; j < i; j++) {
            if (strncmp(selectors->items[i], selectors->items[j], key_length + 1) == 0)
                field_error(merge, path, "conflict", "keep one, or list ids",
                            "every tag must match, and nothing has both %s and %s",
                            selectors->items[j], selectors->items[i]);
        }
    }
}

static void check_group(Merge *merge, const PoolConfig *pool)
{
    if (pool->min_size > pool->max_size)
        field_error(merge, "pool.maxSize", "conflict", "raise pool.maxSize",
                    "pool.minSize is above pool.maxSize");
    if (pool->warm_size && pool->capacity_type != CAPACITY_ON_DEMAND &&
        pool->capacity_type != CAPACITY_RESERVED)
        field_error(merge, "pool.warmPool", "conflict", "use on-demand capacity, or no warm pool",
                    "a warm pool cannot hold %s",
                    pool->capacity_type == CAPACITY_BLOCK ? "the instances of a Capacity Block"
                                                          : "spot instances");
    if (pool->warm_size && pool->managed && !text_equal(pool->ami, AMI_NEWEST_STOCK))
        field_error(merge, "pool.warmPool", "conflict",
                    "leave pool.managed out, or give pool.takeOver and no pool.ami",
                    "a managed node group has a warm pool only on the AMI that EKS picks, and "
                    "takes none on another");
}

static void check_reservation(Merge *merge, const PoolConfig *pool)
{
    bool is_reserved =
        pool->capacity_type == CAPACITY_RESERVED || pool->capacity_type == CAPACITY_BLOCK;
    if (merge_was_refused(merge, "pool.capacityType") ||
        merge_was_refused(merge, "pool.capacityReservation"))
        return;
    if (is_reserved && !pool->capacity_reservation)
        field_error(merge, "pool.capacityType", "missing-field",
                    "add pool.capacityReservation or --capacity-reservation",
                    "the pool's capacity is reserved, but no reservation is named");
    else if (!is_reserved && pool->capacity_reservation)
        field_error(merge, "pool.capacityReservation", "conflict",
                    "set pool.capacityType or --capacity-type to reserved or capacity-block",
                    "a reservation is named, but the pool's capacity is not reserved");
    if (pool->capacity_type == CAPACITY_BLOCK && pool->placement_group)
        field_error(merge, "pool.placementGroup", "conflict",
                    "remove it: a block's instances are close together already",
                    "EC2 refuses a placement group for the instances of a Capacity Block");
}

void validate_pool(Merge *merge, const PoolConfig *pool)
{
    check_volume(merge, &pool->volume);
    check_image(merge, pool);
    check_architecture(merge, pool);
    check_count(merge, "pool.instanceTypes", &pool->instance_types, INSTANCE_TYPE_LIMIT);
    check_tags(merge, "pool.subnets", &pool->subnets);
    check_tags(merge, "pool.securityGroups", &pool->security_groups);
    check_group(merge, pool);
    check_reservation(merge, pool);
}
