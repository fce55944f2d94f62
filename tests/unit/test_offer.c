#include "serve/offer.h"
#include "unit.h"

#define GPUS 4
#define REPLICAS 5

static void offer_sliced_gpus(Resources *ret)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    for (int i = 0; i < GPUS; i++)
        ARRAY_APPEND(inventory.gpus, inventory.count)->cdi_name = xasprintf(GPU_CDI_KIND "=%d", i);
    offer_make(&(GpuConfig){.sharing = {SHARING_TIME_SLICING, .replicas = REPLICAS}}, &inventory,
               ret);
}

static void each_choice_comes_from_a_least_used_gpu(void **state)
{
    AUTO_RESOURCES Resources resources = {0};
    uint64_t seed = 1;
    (void)state;
    offer_sliced_gpus(&resources);
    const Resource *resource = resources.items;
    for (int round = 0; round < 2000; round++) {
        AUTO_LIST StringList available = {0};
        AUTO_LIST StringList chosen = {0};
        int spare[GPUS] = {0};
        for (size_t i = 0; i < resource->count; i++) {
            if (random_below(&seed, 2)) {
                list_add(&available, resource->devices[i].id);
                spare[resource->devices[i].gpu]++;
            }
        }
        size_t size = random_below(&seed, (uint32_t)available.count + 1);
        resource_choose(resource, &available, size, &chosen);
        assert_int_equal(chosen.count, size);
        for (size_t i = 0; i < size; i++) {
            size_t gpu = resource_find(resource, chosen.items[i])->gpu;
            assert_true(list_contains(&available, chosen.items[i]));
            assert_false(list_contains(&(StringList){chosen.items, i}, chosen.items[i]));
            for (int other = 0; other < GPUS; other++)
                assert_true(spare[gpu] >= spare[other]);
            spare[gpu]--;
        }
    }
}

/* The kubelet keeps them in its checkpoint, so they must outlast an upgrade of gpuboot. */
static void ids_name_the_position_and_the_replica(void **state)
{
    AUTO_RESOURCES Resources resources = {0};
    (void)state;
    offer_sliced_gpus(&resources);
    assert_int_equal(resources.items->count, GPUS * REPLICAS);
    assert_string_equal(resources.items->name, "nvidia.com/gpu");
    assert_string_equal(resources.items->devices[REPLICAS + 2].id, "gpuboot-1::2");
    assert_string_equal(resources.items->devices[REPLICAS + 2].cdi_name, "gpuboot/gpu=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_choice_comes_from_a_least_used_gpu),
        cmocka_unit_test(ids_name_the_position_and_the_replica),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
