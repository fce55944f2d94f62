#include "gpu/job.h"

bool gpu_job_has_work(const GpuJob *job)
{
    const char *type = job->facts->instance_type;
    return job->config->enabled && (job->facts->gpu_count > 0 || gpu_type_find(type) ||
                                    (job->preparing && gpu_type_looks_nvidia(type)));
}

void gpu_job_look(GpuJob *job, GpuHardware *ret_hardware)
{
    gpu_discover(PCI_DEVICES_DIRECTORY, ret_hardware);
    const PciGpu *first = ret_hardware->gpus;
    job->hardware = ret_hardware;
    job->type = gpu_type_find(job->facts->instance_type);
    if (first && !(job->preparing && job->type))
        job->model = gpu_model_find(first->device, first->subsystem);
    else
        job->model = job->type ? job->type->model : NULL;
}

int gpu_job_check_count(const GpuJob *job, Error *err)
{
    if (!job->type || job->hardware->count >= (size_t)job->type->count)
        return 0;
    (void)error_set(err, -ENODEV, "a GPU is missing: a %s has %d, but the PCI bus shows %zu",
                    job->type->name, job->type->count, job->hardware->count);
    return error_fix(err, "replace the instance, or stop and start it to get other hardware");
}

bool gpu_job_needs_fabric_manager(const GpuJob *job)
{
    GpuFabric fabric = job->type ? job->type->fabric : FABRIC_NONE;
    return fabric == FABRIC_NVSWITCH || fabric == FABRIC_NVSWITCH_NVLSM ||
           (!job->type && job->hardware->switch_count > 0);
}
