#include "generate/launch_template_training.h"

#include "generate/efa.h"

static void check_reservation(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    if (strchr(pool->capacity_reservation, '='))
        recipe_error(recipe, "pool.capacityReservation", "not-supported", "give its id",
                     "only Karpenter finds a reservation by a tag such as %s",
                     pool->capacity_reservation);
    if (!recipe->names_types || pool->instance_types.count > 1)
        recipe_error(recipe, "pool.capacityReservation", "conflict",
                     "name that type alone, with pool.instanceTypes or --instance-type",
                     "a reservation is for one instance type, and the pool names %s",
                     recipe->names_types ? "several" : "none");
}

void launch_template_training_check(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    if (pool->capacity_reservation)
        check_reservation(recipe);
    const char *bound_to_a_zone = pool->capacity_reservation ? "a reservation"
                                  : pool->placement_group    ? "a cluster placement group"
                                  : pool->efa                ? "EFA traffic"
                                                             : NULL;
    if (bound_to_a_zone && pool->subnets.count > 1)
        recipe_warning(recipe, "pool.subnets", "conflict", "name only subnets of one zone",
                       "%s is bound to one Availability Zone, and the group spreads its nodes "
                       "over %zu subnets",
                       bound_to_a_zone, pool->subnets.count);
}

static void set_interfaces(const Recipe *recipe, cJSON *data)
{
    AUTO_FREE NetworkInterface *interfaces = NULL;
    size_t count = efa_interfaces(recipe, EFA_IN_PRIMARY, &interfaces);
    for (size_t i = 0; i < count; i++) {
        cJSON *entry = json_append_object(data, "NetworkInterfaces");
        json_set_int(entry, "NetworkCardIndex", interfaces[i].card);
        json_set_int(entry, "DeviceIndex", interfaces[i].device);
        json_set_string(entry, "InterfaceType", interfaces[i].type);
        cJSON_AddTrueToObject(entry, "DeleteOnTermination");
    }
}

void launch_template_training_set(const Recipe *recipe, cJSON *data)
{
    const PoolConfig *pool = &recipe->config.pool;
    if (pool->capacity_type == CAPACITY_BLOCK) {
        /* A managed node group, too, wants a block's type here and not in its own list. */
        json_set_string(data, "InstanceType", pool->instance_types.items[0]);
        json_set_string(json_ensure_object(data, "InstanceMarketOptions"), "MarketType",
                        "capacity-block");
    }
    if (pool->capacity_reservation)
        json_set_string(
            json_ensure_object(data, "CapacityReservationSpecification.CapacityReservationTarget"),
            "CapacityReservationId", pool->capacity_reservation);
    if (pool->placement_group)
        json_set_string(json_ensure_object(data, "Placement"), "GroupName", pool->placement_group);
    set_interfaces(recipe, data);
}
