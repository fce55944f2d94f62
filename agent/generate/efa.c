#include "generate/efa.h"

#include "catalog/efa_cards.h"
#include "catalog/gpu_types.h"

static bool has_efa(const Recipe *recipe, const char *type)
{
    if (efa_cards_find(type).count > 0)
        return true;
    if (gpu_type_find(type))
        recipe_error(recipe, "pool.efa", "conflict",
                     "name a type that has one, such as g6.8xlarge or p5.48xlarge, or remove "
                     "pool.efa",
                     "a %s has no EFA", type);
    else
        recipe_error(recipe, "pool.efa", "not-supported",
                     "remove pool.efa, and add the interfaces to the result by hand",
                     "gpuboot does not know the network cards of a %s", type);
    return false;
}

static bool types_agree(const Recipe *recipe)
{
    const StringList *types = &recipe->config.pool.instance_types;
    bool all_have_one = true;
    for (size_t i = 0; i < types->count; i++)
        all_have_one &= has_efa(recipe, types->items[i]);
    if (!all_have_one)
        return false;

    EfaCards first = efa_cards_find(types->items[0]);
    for (size_t i = 1; i < types->count; i++) {
        EfaCards other = efa_cards_find(types->items[i]);
        if (other.count == first.count && other.first == first.first && other.step == first.step)
            continue;
        recipe_error(recipe, "pool.efa", "conflict", "make a pool for each",
                     "a pool has one set of network interfaces, and the EFAs of a %s (%d, from "
                     "card %d) are not those of a %s (%d, from card %d)",
                     types->items[0], first.count, first.first, types->items[i], other.count,
                     other.first);
        return false;
    }
    return true;
}

size_t efa_interfaces(const Recipe *recipe, EfaLayout layout, NetworkInterface **ret)
{
    NetworkInterface *interfaces = *ret = NULL;
    size_t count = 0;
    if (!recipe->config.pool.efa || !types_agree(recipe))
        return 0;

    EfaCards cards = efa_cards_find(recipe->config.pool.instance_types.items[0]);
    bool in_primary = layout == EFA_IN_PRIMARY && cards.first == 0;
    *ARRAY_APPEND(interfaces, count) = (NetworkInterface){.type = in_primary ? "efa" : "interface"};
    for (int i = in_primary ? 1 : 0; i < cards.count; i++) {
        int card = cards.first + i * cards.step;
        int device = in_primary || card == 0 ? 1 : 0;
        *ARRAY_APPEND(interfaces, count) = (NetworkInterface){card, device, "efa-only", true};
    }
    *ret = interfaces;
    return count;
}

int efa_count(const Recipe *recipe)
{
    const PoolConfig *pool = &recipe->config.pool;
    return pool->efa && types_agree(recipe) ? efa_cards_find(pool->instance_types.items[0]).count
                                            : 0;
}
