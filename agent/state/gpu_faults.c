#include "state/gpu_faults.h"

#include "state/store.h"

cJSON *gpu_faults_read(void)
{
    return store_read_object(GPU_FAULTS_PATH);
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

bool gpu_faults_add_for_mig(cJSON *faults, size_t position, size_t index, const Error *fault,
                            int xid)
{
    AUTO_FREE char *key = xasprintf("%zu:%zu", position, index);
    if (json_member(faults, key))
        return false;
    json_set(faults, key, json_from_error(fault));
    json_set_int(json_member(faults, key), "xid", xid);
    return true;
}

void gpu_faults_note_results(cJSON *faults, size_t position, const cJSON *results)
{
    AUTO_FREE char *key = xasprintf("%zu", position);
    AUTO_RESULTS CheckResults merged = {0};
    cJSON *all = json_ensure_object(faults, "results");
    results_merge(&merged, json_member(all, key));
    results_merge(&merged, results);
    json_set(all, key, results_to_json(&merged));
}

static void judge_gpu(cJSON *faults, size_t position, const GpuDevice *gpu,
                      const HealthConfig *health)
{
    AUTO_FREE char *key = xasprintf("%zu", position);
    AUTO_RESULTS CheckResults results = {0};
    cJSON *noted = json_member(json_member(faults, "results"), key);
    Error fault = {0};
    for (CheckId id = CHECK_XIDS; id <= CHECK_RECOVERY; id++) {
        if (health_ignores_xid(health, json_int(json_member(noted, check_name(id)), "figure", 0)))
            cJSON_DeleteItemFromObjectCaseSensitive(noted, check_name(id));
    }
    /* One without the mark is from a release that kept no results. */
    if (json_bool(json_member(faults, key), "followsResults", false))
        cJSON_DeleteItemFromObjectCaseSensitive(faults, key);
    AUTO_JSON cJSON *at_boot = gpu->fault.code == 0 ? results_to_json(&gpu->results) : NULL;
    results_merge(&results, at_boot);
    results_merge(&results, noted);
    if (results_judge(&results, health->is_strict, &fault) == 0)
        return;
    (void)error_wrap(&fault, "GPU %zu", position);
    if (gpu_faults_add(faults, position, &fault))
        cJSON_AddTrueToObject(json_member(faults, key), "followsResults");
}

void gpu_faults_judge(cJSON *faults, const GpuInventory *checked, const HealthConfig *health)
{
    for (size_t i = 0; i < checked->count; i++)
        judge_gpu(faults, i, &checked->gpus[i], health);
    for (cJSON *each = faults->child, *next; each; each = next) {
        next = each->next;
        if (health_ignores_xid(health, json_int(each, "xid", 0)))
            cJSON_Delete(cJSON_DetachItemViaPointer(faults, each));
    }
}

void gpu_faults_apply(const cJSON *faults, GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        GpuDevice *gpu = &inventory->gpus[i];
        AUTO_FREE char *key = xasprintf("%zu", i);
        results_merge(&gpu->results, json_member(json_member(faults, "results"), key));
        if (gpu->fault.code == 0)
            json_to_error(json_member(faults, key), &gpu->fault);
        for (size_t j = 0; j < gpu->mig_count; j++) {
            AUTO_FREE char *mig_key = xasprintf("%zu:%zu", i, j);
            if (gpu->mig_devices[j].fault.code == 0)
                json_to_error(json_member(faults, mig_key), &gpu->mig_devices[j].fault);
        }
    }
}
