#include "config/validate_models.h"

#include "base/file.h"
#include "catalog/gpu_types.h"
#include "config/validate.h"

#define GP3_BASE_MIB_S 125
/* Below this, writing a large model takes longer than all the rest of a boot. */
#define MODEL_MIB_S 1000
#define LARGE_MODEL_MIB (100 << 10)

static void check_model(Merge *merge, const Config *config, size_t index)
{
    const ModelConfig *model = &config->models[index];
    AUTO_FREE char *path = xasprintf("models[%zu]", index);
    if (!model->source && !merge_was_refused(merge, "models"))
        field_error(merge, path, "missing-field",
                    "add source, as s3://BUCKET/PREFIX/ or hf://ORG/NAME",
                    "the model %s has no source", model->name);
    if (model->source && model->token_from && !text_after(model->source, "hf://"))
        field_warning(merge, path, "no-effect", "remove tokenFrom; S3 takes the node's role",
                      "the model %s is in S3, so its tokenFrom is not used", model->name);
    if (!model->mount_path)
        return;

    for (const ModelConfig *other = config->models; other < model; other++) {
        if (other->mount_path && (path_is_within(model->mount_path, other->mount_path) ||
                                  path_is_within(other->mount_path, model->mount_path)))
            field_error(merge, path, "conflict", "give each a mountPath of its own",
                        "the mounts of the models %s and %s overlap at %s", other->name,
                        model->name, model->mount_path);
    }
    if (config->gpu.enabled && offerer_is_gpuboot(config->gpu.offerer))
        return;
    AUTO_FREE char *fix = xasprintf(
        "mount the directory %s of modelDirectory by hostPath, and write 'mountPath: none'",
        model->name);
    field_warning(merge, path, "host-path-only", fix,
                  "gpuboot offers no GPUs %s, so it mounts the model %s in no pod, and only a "
                  "hostPath volume reaches it",
                  config->gpu.enabled ? "with this devicePlugin" : "without a gpu section",
                  model->name);
}

void validate_model_speed(const Config *config, int64_t volume_mib_s, const StringList *types,
                          Diagnostics *diagnostics)
{
    if (config->model_count == 0)
        return;
    Origin origin = origin_from_json(json_member(config->origins, "spec.models[0]"));
    /* Any other directory may be on a disk that a script mounts. */
    bool is_on_root =
        !config_has_models_on_local_disks(config) &&
        (!config->model_directory || path_is_within(config->model_directory, "/var") ||
         path_is_within(config->model_directory, "/opt"));
    long long speed = volume_mib_s ? volume_mib_s : GP3_BASE_MIB_S;
    if (is_on_root && speed < MODEL_MIB_S)
        diagnostics_add(
            diagnostics, SEVERITY_WARNING, "slow-volume", origin,
            "put them on local disks with 'instance.localStorage.strategy: RAID0' and no "
            "modelDirectory, or raise pool.volume.throughput to 1000",
            "the models go to the root volume, and at %s%lld MiB/s each 100 GiB takes "
            "%lld s to write",
            volume_mib_s ? "" : "gp3's default of ", speed, LARGE_MODEL_MIB / speed);
    for (size_t i = 0; i < types->count; i++) {
        long long mbit_s = gpu_type_slow_link_mbit_s(types->items[i]);
        if (mbit_s > 0)
            diagnostics_add(diagnostics, SEVERITY_WARNING, "slow-link", origin,
                            "take a larger size, with the models on its local disks",
                            "a %s is sure of only %.3g Gb/s, at which each 100 GiB of models takes "
                            "%lld s to fetch",
                            types->items[i], (double)mbit_s / 1000,
                            ((long long)LARGE_MODEL_MIB << 23) / (mbit_s * 1000000));
    }
}

void validate_models(Merge *merge, const Config *config)
{
    for (size_t i = 0; i < config->model_count; i++)
        check_model(merge, config, i);
    if (config->model_count > 0 && config->pool.warm_size &&
        config_has_models_on_local_disks(config))
        field_warning(merge, "pool.warmPool", "no-effect",
                      "set modelDirectory: " MODEL_DEFAULT_DIRECTORY,
                      "local disks are wiped as a warm instance stops, so it fetches no model "
                      "until it goes into service");
    if (!merge->options->before_launch || merge->options->generating)
        return;

    const Facts *facts = merge->options->facts;
    AUTO_LIST StringList types = {0};
    json_strings(merge->spec, "pool.instanceTypes", &types);
    if (json_string(merge->spec, "pool.instanceTypes"))
        list_add(&types, json_string(merge->spec, "pool.instanceTypes"));
    if (facts && facts->instance_type && !list_contains(&types, facts->instance_type))
        list_add(&types, facts->instance_type);
    validate_model_speed(config,
                         json_int(merge->spec, "pool.volume.throughput", merge->volume_mib_s),
                         &types, merge->diagnostics);
}
