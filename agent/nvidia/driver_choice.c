#include "nvidia/driver_choice.h"

#include "base/version.h"
#include "catalog/cuda_versions.h"

ModuleFlavour driver_modules_for(const GpuJob *job, const char *version)
{
    if (job->config->modules != MODULES_AUTO)
        return job->config->modules;
    return gpu_model_modules(job->model, version_part(version, 0));
}

int driver_check_version(const GpuJob *job, const char *version, Error *err)
{
    const GpuConfig *config = job->config;
    const GpuModel *model = job->model;
    long branch = version_part(version, 0), needed = cuda_oldest_branch(config->cuda.version);
    if (!version_satisfies(version, config->driver.version)) {
        (void)error_set(err, -ERANGE, "driver %s is not the version %s that is asked for", version,
                        config->driver.version);
        return error_fix(err, "change gpu.driver.version, or where the driver comes from");
    }
    if (branch < needed) {
        (void)error_set(err, -EINVAL, "driver %s is too old for CUDA %s", version,
                        config->cuda.version);
        return error_fix(err, "use driver %ld or later, or lower gpu.cuda.version", needed);
    }
    if (model && (branch < model->oldest_branch ||
                  (model->newest_branch && branch > model->newest_branch))) {
        bool too_old = branch < model->oldest_branch;
        (void)error_set(err, -EINVAL, "driver %s cannot run the %s", version, model->product);
        return error_fix(err, "use driver %d or %s",
                         too_old ? model->oldest_branch : model->newest_branch,
                         too_old ? "later" : "earlier");
    }
    return 0;
}

const char *driver_pick_version(const GpuJob *job, const StringList *versions)
{
    const char *best = NULL;
    Error ignored = {0};
    for (size_t i = 0; i < versions->count; i++) {
        if (driver_check_version(job, versions->items[i], &ignored) == 0 &&
            (!best || version_compare(versions->items[i], best) > 0))
            best = versions->items[i];
    }
    return best;
}

const AmiDriver *driver_pick_carried(const GpuJob *job, const AmiDrivers *carried)
{
    Error ignored = {0};
    for (const AmiDriver *each = carried->items; each < carried->items + carried->count; each++) {
        if (each->modules == driver_modules_for(job, each->version) &&
            driver_check_version(job, each->version, &ignored) == 0)
            return each;
    }
    return NULL;
}

bool driver_is_amis_choice(const GpuJob *job, const AmiDrivers *carried)
{
    /* The AMI takes its first version unless the GPU needs a later one. */
    GpuJob asking_nothing = *job;
    asking_nothing.config = &(GpuConfig){0};
    return driver_pick_carried(job, carried) == driver_pick_carried(&asking_nothing, carried);
}

int driver_explain_none(const GpuJob *job, const StringList *versions, const char *place,
                        Error *err)
{
    const char *request = job->config->driver.version, *closest = NULL;
    AUTO_LIST StringList branches = {0};
    for (size_t i = 0; i < versions->count; i++) {
        const char *version = versions->items[i];
        AUTO_FREE char *branch = xasprintf("%ld", version_part(version, 0));
        if (!list_contains(&branches, branch))
            list_add(&branches, branch);
        if (version_satisfies(version, request) &&
            (!closest || version_compare(version, closest) > 0))
            closest = version;
    }
    if (closest)
        return driver_check_version(job, closest, err);

    list_sort(&branches);
    AUTO_FREE char *offered = list_join(&branches, ", ");
    (void)error_set(err, -ENOENT, "there is no driver version %s%swith the %s modules in %s",
                    request ? request : "", request ? " " : "",
                    module_flavour_name(driver_modules_for(job, request)), place);
    return branches.count > 0 ? error_fix(err, "set gpu.driver.version to one of %s", offered)
                              : error_fix(err, "name a source that has it with gpu.driver.url");
}
