#include "gpu/deep.h"

#include "base/clock.h"
#include "base/retry.h"
#include "base/thread.h"
#include "gpu/child.h"
#include "gpu/load.h"
#include "gpu/siblings.h"

#define LOAD_TIMEOUT_MS (3 * MINUTE_MS)

/* A process sees one MIG device at most, so each has a child. */
typedef struct Burden {
    GpuDevice *gpu;
    const char *uuid;
    int64_t deadline_ms;
    CheckResults found;
    pthread_t thread;
} Burden;

int deep_check_idle(const GpuHardware *hardware, int64_t deadline_ms, Error *err)
{
    AUTO_JSON cJSON *listed = NULL;
    AUTO_LIST StringList busy = {0};
    if (gpu_child_run(&(StringList){(char *[]){"gpu-list"}, 1}, deadline_ms, &listed, err) < 0)
        return error_code(err);
    json_strings(listed, "busy", &busy);
    for (size_t i = 0; i < hardware->count; i++) {
        if (!list_contains(&busy, hardware->gpus[i].address))
            continue;
        (void)error_set(err, -EBUSY, "a process is using the GPU %s", hardware->gpus[i].address);
        return error_fix(err, "end it first");
    }
    return 0;
}

static int run_load(const StringList *arguments, int64_t deadline_ms, cJSON **ret, Error *err)
{
    Retry start = {deadline_ms, .max_attempts = CUDA_START_ATTEMPTS};
    int r;
    do
        r = gpu_child_run_for(arguments, LOAD_TIMEOUT_MS, deadline_ms, ret, err);
    while (r == -EINTR && retry_wait(&start));
    return r;
}

static void *bear(void *context)
{
    Burden *burden = context;
    AUTO_LIST StringList arguments = {0};
    AUTO_JSON cJSON *answer = NULL;
    Error err = {0};
    list_add(&arguments, "gpu-load");
    list_add(&arguments, burden->uuid);
    if (run_load(&arguments, burden->deadline_ms, &answer, &err) < 0)
        load_warn_of(&err, &burden->found.of[CHECK_MEMORY]);
    results_merge(&burden->found, json_member(answer, burden->uuid));
    return NULL;
}

/* Of a GPU's MIG devices the worst counts. */
static void take_results(Burden *burden)
{
    for (CheckId id = FIRST_DEEP_CHECK; id < CHECK_COUNT; id++) {
        CheckResult *kept = &burden->gpu->results.of[id], *found = &burden->found.of[id],
                    before = *kept;
        if (found->outcome <= kept->outcome)
            continue;
        *kept = *found;
        *found = before;
    }
    results_clear(&burden->found);
}

static void load_all(GpuInventory *inventory, int64_t deadline_ms)
{
    AUTO_FREE Burden *burdens = NULL;
    size_t count = 0;
    for (GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        for (size_t i = 0; gpu->fault.code == 0 && i < (gpu->mig_enabled ? gpu->mig_count : 1); i++)
            *ARRAY_APPEND(burdens, count) =
                (Burden){gpu, gpu->mig_enabled ? gpu->mig_devices[i].uuid : gpu->uuid,
                         .deadline_ms = deadline_ms};
    }
    for (size_t i = 0; i < count; i++)
        burdens[i].thread = thread_start("load", bear, &burdens[i]);
    for (size_t i = 0; i < count; i++) {
        pthread_join(burdens[i].thread, NULL);
        take_results(&burdens[i]);
    }
}

static bool may_copy(const GpuDevice *gpu)
{
    return !gpu->mig_enabled && gpu->results.of[CHECK_COMPUTE].outcome == OUTCOME_PASSED;
}

static void time_copies(GpuInventory *inventory, int64_t deadline_ms)
{
    AUTO_LIST StringList arguments = {0};
    AUTO_JSON cJSON *answer = NULL;
    Error err = {0};
    list_split(&arguments, "gpu-load --copies", " ");
    for (size_t i = 0; i < inventory->count; i++) {
        if (may_copy(&inventory->gpus[i]))
            list_add(&arguments, inventory->gpus[i].uuid);
    }
    int r = arguments.count > 2 ? run_load(&arguments, deadline_ms, &answer, &err) : 0;
    for (GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        if (may_copy(gpu) && r < 0)
            load_warn_of(&err, &gpu->results.of[CHECK_HOST_COPY]);
        else if (may_copy(gpu))
            results_merge(&gpu->results, json_member(answer, gpu->uuid));
    }
}

void deep_run(GpuInventory *inventory, int64_t deadline_ms)
{
    load_all(inventory, deadline_ms);
    time_copies(inventory, deadline_ms);
    siblings_judge_rates(inventory);
}

cJSON *deep_results_to_json(const GpuInventory *inventory)
{
    cJSON *json = cJSON_CreateObject();
    for (const GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        CheckResults deep = gpu->results;
        memset(deep.of, 0, FIRST_DEEP_CHECK * sizeof(CheckResult));
        if (deep.of[CHECK_MEMORY].outcome != OUTCOME_NOT_RUN)
            json_set(json, gpu->uuid, results_to_json(&deep));
    }
    return json;
}

bool deep_results_apply(const cJSON *json, GpuInventory *inventory)
{
    bool is_complete = true;
    for (GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        const cJSON *own = gpu->uuid ? json_member(json, gpu->uuid) : NULL;
        results_merge(&gpu->results, own);
        is_complete &= own || gpu->fault.code < 0;
    }
    return is_complete;
}

void deep_results_drop_unfinished(cJSON *json)
{
    for (cJSON *each = json ? json->child : NULL, *next; each; each = next) {
        AUTO_RESULTS CheckResults results = {0};
        Error failure = {0};
        bool is_unfinished = false;
        next = each->next;
        results_merge(&results, each);
        for (CheckId id = FIRST_DEEP_CHECK; id < CHECK_COUNT; id++)
            is_unfinished |=
                results.of[id].outcome == OUTCOME_WARNING && results.of[id].figure <= 0;
        if (is_unfinished && results_judge(&results, false, &failure) == 0)
            cJSON_Delete(cJSON_DetachItemViaPointer(json, each));
    }
}
