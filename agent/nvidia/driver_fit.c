#include "nvidia/driver_fit.h"

#include "base/process.h"
#include "nvidia/driver_choice.h"

static bool drives_the_gpus(const GpuNode *node)
{
    return !node->preparing && node->hardware->count > 0 &&
           text_equal(node->hardware->gpus[0].driver, "nvidia");
}

/*
 * GRID's modules carry no mark, but only they drive a vGPU. Its daemon proves nothing, since an
 * EKS AMI has that beside any modules, so it is only ever a reason to keep a driver.
 */
static ModuleFlavour flavour_of(const GpuNode *node, const AmiDrivers *carried,
                                const KernelDriver *driver)
{
    if (drives_the_gpus(node) && node->model && node->model->vgpu_subsystem)
        return MODULES_GRID;
    bool is_carried = false;
    for (const AmiDriver *each = carried->items; each < carried->items + carried->count; each++) {
        if (!text_equal(each->version, driver->version))
            continue;
        if (each->in_place && each->modules == MODULES_GRID && driver->modules == MODULES_OPEN)
            return MODULES_GRID;
        is_carried = true;
    }
    AUTO_FREE char *daemon = is_carried ? NULL : process_find("nvidia-gridd");
    bool wants_grid = driver_modules_for(node, driver->version) == MODULES_GRID;
    return daemon && wants_grid ? MODULES_GRID : driver->modules;
}

int driver_check_fit(const GpuNode *node, const KernelDriver *driver, Error *err)
{
    ModuleFlavour wanted = node->config->modules;
    if (!driver->version) {
        (void)error_set(err, -ENOENT, "no NVIDIA driver is installed for this kernel");
        return error_fix(err, "put one on the image, or let gpuboot install it");
    }
    if (driver_check_version(node, driver->version, err) < 0)
        return error_code(err);
    AUTO_AMI_DRIVERS AmiDrivers carried = {0};
    ami_drivers_find(&carried);
    ModuleFlavour present = flavour_of(node, &carried, driver);
    bool can_drive = drives_the_gpus(node) || (node->model ? gpu_model_runs_on(node->model, present)
                                                           : present != MODULES_PROPRIETARY);
    if (wanted == MODULES_AUTO ? can_drive : wanted == present)
        return 0;
    (void)error_set(err, -EINVAL, "driver %s has the %s modules, and this node needs the %s ones",
                    driver->version, module_flavour_name(present),
                    module_flavour_name(driver_modules_for(node, driver->version)));
    return error_fix(err, "put those on the image, or let gpuboot install them");
}

void driver_find(const GpuNode *node, KernelDriver *ret)
{
    kernel_driver_clear(ret);
    if (!node->preparing)
        modules_find_loaded(ret);
    if (!ret->version)
        modules_find_on_disk(node->deadline_ms, ret);
}
