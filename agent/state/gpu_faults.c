#include "state/gpu_faults.h"

#include "state/store.h"

cJSON *gpu_faults_read(void)
{
    AUTO_JSON cJSON *faults = NULL;
    Error none = {0};
    (void)store_read(GPU_FAULTS_PATH, &faults, &none);
    return cJSON_IsObject(faults) ? TAKE(faults) : cJSON_CreateObject();
}

int gpu_faults_publish(const cJSON *faults, Error *err)
{
    return store_write_news(GPU_FAULTS_PATH, faults, err);
}

bool gpu_faults_add(cJSON *faults, size_t position, const Error *fault)
{
    AUTO_FREE char *key = xasprintf("%zu", position);
    if (json_member(faults, key))
        return false;
    json_set(faults, key, json_from_error(fault));
    return true;
}

void gpu_faults_apply(const cJSON *faults, GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        AUTO_FREE char *key = xasprintf("%zu", i);
        if (inventory->gpus[i].fault.code == 0)
            json_to_error(json_member(faults, key), &inventory->gpus[i].fault);
    }
}
