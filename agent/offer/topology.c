#include "offer/topology.h"

/* As in gpu/pairs.c. */
#define ACROSS_NODES_SCORE 10
#define SAME_NODE_SCORE 20

typedef struct Search {
    const Topology *topology;
    int size;
    int *best; /* by set: one more than its best division's score, or 0 if that is not known yet */
} Search;

void topology_of(const GpuInventory *inventory, Topology *ret)
{
    const GpuDevice *gpus = inventory->gpus;
    for (size_t i = 0; i < inventory->count && i < GPU_TOPOLOGY_LIMIT; i++) {
        for (size_t j = 0; j < inventory->count && j < GPU_TOPOLOGY_LIMIT; j++)
            ret->closeness[i][j] = gpus[i].closeness[j]                     ? gpus[i].closeness[j]
                                   : gpus[i].numa_node == gpus[j].numa_node ? SAME_NODE_SCORE
                                                                            : ACROSS_NODES_SCORE;
    }
}

static int score(const Topology *topology, GpuSet set)
{
    int sum = 0;
    for (; set; set &= set - 1) {
        for (GpuSet others = set & (set - 1); others; others &= others - 1)
            sum += topology->closeness[__builtin_ctz(set)][__builtin_ctz(others)];
    }
    return sum;
}

/* The next subset of all after this one, in rising order; 0 after the last. */
static GpuSet next_subset(GpuSet subset, GpuSet all)
{
    return (subset - all) & all;
}

/* The best sum of scores if these are divided into sets of the size, and one of what is left. */
static int divide(Search *search, GpuSet all)
{
    if (__builtin_popcount(all) <= search->size)
        return score(search->topology, all);
    if (search->best[all] == 0) {
        for (GpuSet set = next_subset(0, all); set; set = next_subset(set, all)) {
            int sum = __builtin_popcount(set) == search->size
                          ? 1 + score(search->topology, set) + divide(search, all & ~set)
                          : 0;
            if (sum > search->best[all])
                search->best[all] = sum;
        }
    }
    return search->best[all] - 1;
}

GpuSet topology_choose(const Topology *topology, GpuSet available, GpuSet required, int size)
{
    GpuSet all = available | required, chosen = 0;
    AUTO_FREE int *best = xcalloc((size_t)all + 1, sizeof(int));
    Search search = {topology, size, best};
    int best_sum = -1, best_own = -1;
    for (GpuSet set = next_subset(0, all); set; set = next_subset(set, all)) {
        if (__builtin_popcount(set) != size || (set & required) != required)
            continue;
        int own = score(topology, set), sum = size > 1 ? own + divide(&search, all & ~set) : 0;
        if (sum > best_sum || (sum == best_sum && own > best_own)) {
            chosen = set;
            best_sum = sum;
            best_own = own;
        }
    }
    return chosen;
}
