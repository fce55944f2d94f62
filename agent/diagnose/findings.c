#include "diagnose/findings.h"

#include "state/user_checks.h"

static void print_gpu(const GpuDevice *gpu, size_t position, bool in_full, FILE *stream)
{
    int counts[OUTCOME_FAILED + 1] = {0};
    for (CheckId id = 0; id < CHECK_COUNT; id++)
        counts[gpu->results.of[id].outcome]++;
    fprintf(stream, "GPU %zu  %s  %s: %s; %d checks passed, and %d are not supported\n", position,
            gpu->address ? gpu->address : "missing", gpu->product ? gpu->product : "unknown",
            gpu_device_any_fault(gpu) ? "FAILED" : "healthy", counts[OUTCOME_PASSED],
            counts[OUTCOME_UNSUPPORTED]);
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        const CheckResult *result = &gpu->results.of[id];
        bool is_shown = result->outcome >= OUTCOME_WARNING ||
                        (result->outcome != OUTCOME_NOT_RUN && (in_full || result->figure > 0));
        if (is_shown)
            fprintf(stream, "  %-10s %-12s %s%s%s\n", check_name(id), outcome_name(result->outcome),
                    result->text ? result->text : "", result->fix ? "; " : "",
                    result->fix ? result->fix : "");
    }
    if (gpu->fault.code < 0 && counts[OUTCOME_FAILED] + counts[OUTCOME_WARNING] == 0)
        fprintf(stream, "  %s; %s\n", gpu->fault.message, error_remedy(&gpu->fault));
    for (const MigDevice *mig = gpu->mig_devices; mig < gpu->mig_devices + gpu->mig_count; mig++) {
        if (mig->fault.code < 0)
            fprintf(stream, "  %s; %s\n", mig->fault.message, mig->fault.fix);
    }
}

void findings_print(const Findings *findings, bool in_full, FILE *stream)
{
    const Config *config = findings->config;
    size_t sound = 0, direct = 0;
    for (size_t i = 0; i < findings->inventory.count; i++)
        print_gpu(&findings->inventory.gpus[i], i, in_full, stream);
    for (const Efa *efa = findings->efas.items; efa < findings->efas.items + findings->efas.count;
         efa++) {
        sound += efa->fault.code == 0;
        direct += efa->fault.code == 0 && efa->has_gpu_direct;
        if (efa->fault.code < 0)
            fprintf(stream, "%s; %s\n", efa->fault.message, efa->fault.fix);
    }
    if (sound > 0)
        fprintf(stream, "EFA: %zu are active, and %zu show GPUDirect\n", sound, direct);
    for (size_t i = 0; config && i < config->check_count; i++)
        fprintf(stream, "Check %s: %s\n", config->checks[i].name,
                outcome_name(user_check_outcome(&config->checks[i])));
}

void findings_add_to_json(const Findings *findings, cJSON *json)
{
    const Config *config = findings->config;
    cJSON *gpus = cJSON_AddArrayToObject(json, "gpus");
    for (size_t i = 0; i < findings->inventory.count; i++) {
        const Error *fault = gpu_device_any_fault(&findings->inventory.gpus[i]);
        cJSON *gpu = gpu_device_to_json(&findings->inventory.gpus[i]);
        json_set(gpu, "healthy", cJSON_CreateBool(!fault));
        if (fault)
            json_set(gpu, "fault", json_from_error(fault));
        cJSON_AddItemToArray(gpus, gpu);
    }
    cJSON_AddArrayToObject(json, "efas");
    for (const Efa *efa = findings->efas.items; efa < findings->efas.items + findings->efas.count;
         efa++) {
        cJSON *entry = json_append_object(json, "efas");
        json_set_string(entry, "address", efa->address);
        json_set_string(entry, "name", efa->name);
        json_set(entry, "gpuDirect", cJSON_CreateBool(efa->has_gpu_direct));
        if (efa->fault.code < 0)
            json_set(entry, "fault", json_from_error(&efa->fault));
    }
    cJSON *checks = config ? cJSON_AddObjectToObject(json, "checks") : NULL;
    for (size_t i = 0; config && i < config->check_count; i++)
        json_set_string(checks, config->checks[i].name,
                        outcome_name(user_check_outcome(&config->checks[i])));
}

void findings_clear(Findings *findings)
{
    gpu_inventory_clear(&findings->inventory);
    efas_clear(&findings->efas);
}
