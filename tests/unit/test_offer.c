#include "offer/device_ids.h"
#include "unit.h"

#define GPUS 4
#define REPLICAS 5

/* Each letter of uuids is a GPU, and a dash one that has not said its UUID. */
static void offer_gpus(const char *uuids, int replicas, Resources *ret)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    for (int i = 0; uuids[i]; i++)
        *ARRAY_APPEND(inventory.gpus, inventory.count) =
            (GpuDevice){uuids[i] == '-' ? NULL : xasprintf("GPU-%c", uuids[i]),
                        .cdi_name = xasprintf(GPU_CDI_KIND "=%d", i)};
    offer_make(&(GpuConfig){.sharing.replicas = replicas}, &inventory, ret);
}

static void each_choice_comes_from_a_least_used_gpu(void **state)
{
    AUTO_RESOURCES Resources resources = {0};
    uint64_t seed = 1;
    (void)state;
    offer_gpus("abcd", REPLICAS, &resources);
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

static void assert_ids(cJSON *positions, const char *uuids, int replicas, const char *held_ids,
                       const char *expected)
{
    AUTO_RESOURCES Resources resources = {0};
    AUTO_LIST StringList held = {0};
    AUTO_LIST StringList old = {0};
    AUTO_LIST StringList ids = {0};
    list_split(&held, held_ids, " ");
    offer_gpus(uuids, replicas, &resources);
    (void)device_ids_keep_held(&resources, &held, positions, &old);
    for (size_t i = 0; i < resources.items->count; i++)
        list_add(&ids, resources.items->devices[i].id);
    AUTO_FREE char *listed = list_join(&ids, " ");
    assert_string_equal(listed, expected);
}

static void an_old_id_lasts_only_while_it_is_held(void **state)
{
    AUTO_JSON cJSON *positions = cJSON_CreateObject();
    (void)state;
    assert_ids(positions, "ab", 2, "gpuboot-1::0", "GPU-a::0 GPU-a::1 gpuboot-1::0 GPU-b::1");
    assert_ids(positions, "cd", 2, "gpuboot-1::0 GPU-a::1",
               "GPU-c::0 GPU-a::1 gpuboot-1::0 GPU-d::1");
    assert_ids(positions, "ef", 2, "GPU-a::1 GPU-c::0", "GPU-c::0 GPU-a::1 GPU-f::0 GPU-f::1");
    assert_ids(positions, "ef", 2, "", "GPU-e::0 GPU-e::1 GPU-f::0 GPU-f::1");
    assert_ids(positions, "gh", 2, "", "GPU-g::0 GPU-g::1 GPU-h::0 GPU-h::1");
    assert_int_equal(cJSON_GetArraySize(positions), 2);
}

static void a_gpu_that_has_moved_or_failed_takes_no_pods_id(void **state)
{
    AUTO_JSON cJSON *positions = cJSON_CreateObject();
    (void)state;
    assert_ids(positions, "ab", 1, "", "GPU-a GPU-b");
    assert_ids(positions, "-b", 1, "GPU-a", "GPU-a GPU-b");
    assert_ids(positions, "ba", 1, "GPU-a", "GPU-a gpuboot-1::0");
    assert_ids(positions, "ba", 1, "", "GPU-b GPU-a");
    assert_ids(positions, "b-", 1, "", "GPU-b gpuboot-1::0");
}

/* The kubelet may have picked a device by its old ID just before it learns the new one. */
static void a_renamed_device_is_still_found(void **state)
{
    AUTO_RESOURCES Resources before = {0};
    AUTO_RESOURCES Resources after = {0};
    (void)state;
    offer_gpus("ab", 1, &before);
    offer_gpus("cd", 1, &after);
    resource_succeed(after.items, before.items);
    assert_string_equal(resource_find(after.items, "GPU-b")->cdi_name, "gpuboot/gpu=1");
    assert_null(resource_find(after.items, "GPU-e"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_choice_comes_from_a_least_used_gpu),
        cmocka_unit_test(an_old_id_lasts_only_while_it_is_held),
        cmocka_unit_test(a_gpu_that_has_moved_or_failed_takes_no_pods_id),
        cmocka_unit_test(a_renamed_device_is_still_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
