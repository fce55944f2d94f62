#include "nvidia/driver_fit.h"

#include "base/process.h"
#include "nvidia/driver_choice.h"

static bool drives_the_gpus(const GpuJob *job)
{
    return !job->preparing && job->hardware->count > 0 &&
           text_equal(job->hardware->gpus[0].driver, "nvidia");
}

/*
 * GRID's modules carry no mark, but only they drive a vGPU. Its daemon proves nothing, since an
 * EKS AMI has that beside any modules, so it is only ever a reason to keep a driver.
 */
static ModuleFlavour flavour_of(const GpuJob *job, const KernelDriver *driver,
                                const GridSigns *signs)
{
    const AmiDrivers *carried = &signs->carried;
    if (drives_the_gpus(job) && job->model && job->model->vgpu_subsystem)
        return MODULES_GRID;
    bool is_carried = false;
    for (const AmiDriver *each = carried->items; each < carried->items + carried->count; each++) {
        if (!text_equal(each->version, driver->version))
            continue;
        if (each->in_place && each->modules == MODULES_GRID && driver->modules == MODULES_OPEN)
            return MODULES_GRID;
        is_carried = true;
    }
    bool wants_grid = driver_modules_for(job, driver->version) == MODULES_GRID;
    return signs->has_daemon && !is_carried && wants_grid ? MODULES_GRID : driver->modules;
}

int driver_judge_fit(const GpuJob *job, const KernelDriver *driver, const GridSigns *signs,
                     Error *err)
{
    ModuleFlavour wanted = job->config->modules;
    if (!driver->version) {
        (void)error_set(err, -ENOENT, "no NVIDIA driver is installed for this kernel");
        return error_fix(err, "put one on the image, or let gpuboot install it");
    }
    if (driver_check_version(job, driver->version, err) < 0)
        return error_code(err);
    ModuleFlavour present = flavour_of(job, driver, signs);
    bool can_drive = drives_the_gpus(job) || (job->model ? gpu_model_runs_on(job->model, present)
                                                         : present != MODULES_PROPRIETARY);
    if (wanted == MODULES_AUTO ? can_drive : wanted == present)
        return 0;
    (void)error_set(err, -EINVAL, "driver %s has the %s modules, and this node needs the %s ones",
                    driver->version, module_flavour_name(present),
                    module_flavour_name(driver_modules_for(job, driver->version)));
    return error_fix(err, "put those on the image, or let gpuboot install them");
}

int driver_check_fit(const GpuJob *job, const KernelDriver *driver, Error *err)
{
    AUTO_AMI_DRIVERS AmiDrivers carried = {0};
    AUTO_FREE char *daemon = process_find("nvidia-gridd");
    ami_drivers_find(&carried);
    return driver_judge_fit(job, driver, &(GridSigns){carried, daemon != NULL}, err);
}

void driver_find(const GpuJob *job, KernelDriver *ret)
{
    kernel_driver_clear(ret);
    if (!job->preparing)
        modules_find_loaded(ret);
    if (!ret->version)
        modules_find_on_disk(job->deadline_ms, ret);
}
