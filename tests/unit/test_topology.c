#include "offer/topology.h"
#include "unit.h"

#define ALL 0xFF

/* As on p4d and p5: two GPUs share a PCIe switch, and four a CPU. */
static Topology two_halves(void)
{
    Topology topology = {0};
    for (int i = 0; i < 8; i++) {
        for (int j = 0; j < 8; j++)
            topology.closeness[i][j] = (i ^ j) < 2 ? 40 : (i ^ j) < 4 ? 20 : 10;
    }
    return topology;
}

static void a_pod_gets_close_gpus_and_leaves_close_ones(void **state)
{
    Topology topology = two_halves();
    (void)state;
    assert_int_equal(topology_choose(&topology, ALL & ~0x04, 0, 4), 0xF0);
    assert_int_equal(topology_choose(&topology, ALL & ~0x01, 0, 2), 0x0C);
    assert_int_equal(topology_choose(&topology, ALL, 0x20, 2), 0x30);
    assert_int_equal(topology_choose(&topology, 0x07, 0, 4), 0);
}

static void without_nvml_the_numa_nodes_count(void **state)
{
    GpuDevice gpus[4] = {{.numa_node = 0}, {.numa_node = 1}, {.numa_node = 0}, {.numa_node = 1}};
    Topology topology = {0};
    (void)state;
    topology_of(&(GpuInventory){.gpus = gpus, .count = 4}, &topology);
    assert_int_equal(topology_choose(&topology, 0x0F, 0, 2), 0x05);
}

static void a_choice_has_the_size_and_the_required_and_only_what_is_free(void **state)
{
    Topology topology = {0};
    uint64_t seed = 1;
    (void)state;
    for (int round = 0; round < 2000; round++) {
        topology.closeness[random_below(&seed, 8)][random_below(&seed, 8)] =
            (int)random_below(&seed, 700);
        GpuSet available = 1 + random_below(&seed, ALL),
               required = available & random_below(&seed, ALL) & random_below(&seed, ALL);
        int least = __builtin_popcount(required), most = __builtin_popcount(available);
        int size = least + (int)random_below(&seed, (uint32_t)(most - least + 1));
        GpuSet chosen = topology_choose(&topology, available, required, size);
        assert_int_equal(__builtin_popcount(chosen), size);
        assert_int_equal(chosen & required, required);
        assert_int_equal(chosen & ~available, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_gets_close_gpus_and_leaves_close_ones),
        cmocka_unit_test(without_nvml_the_numa_nodes_count),
        cmocka_unit_test(a_choice_has_the_size_and_the_required_and_only_what_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
