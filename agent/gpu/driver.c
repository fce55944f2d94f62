#include "gpu/driver.h"

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "gpu/ami_driver.h"
#include "gpu/daemons.h"
#include "gpu/device_nodes.h"
#include "gpu/driver_choice.h"
#include "gpu/driver_install.h"
#include "gpu/modules.h"
#include "model/paths.h"
#include "model/warnings.h"

#define CHANGING_PATH STATE_DIRECTORY "/changing-driver"

bool driver_change_was_cut_off(void)
{
    return file_exists(CHANGING_PATH);
}

int driver_begin_change(const GpuNode *node, Error *err)
{
    AUTO_KERNEL_DRIVER KernelDriver loaded = {0};
    modules_find_loaded(&loaded);
    if (loaded.version &&
        (daemons_stop(node->deadline_ms, err) < 0 || modules_unload(node, err) < 0))
        return error_code(err);
    if (file_write_text(CHANGING_PATH, "", 0644, err) < 0)
        return error_code(err);
    return ami_driver_retire(node, err);
}

static bool drives_the_gpus(const GpuNode *node)
{
    return !node->preparing && node->hardware->count > 0 &&
           text_equal(node->hardware->gpus[0].driver, "nvidia");
}

static int check_fit(const GpuNode *node, const KernelDriver *driver, Error *err)
{
    ModuleFlavour wanted = node->config->modules;
    if (!driver->version) {
        (void)error_set(err, -ENOENT, "no NVIDIA driver is installed for this kernel");
        return error_fix(err, "put one on the image, or let gpuboot install it");
    }
    if (driver_check_version(node, driver->version, err) < 0)
        return error_code(err);
    /* GRID is a build of the open modules, and what drives a vGPU can only be that. */
    bool is_grid = driver->modules == MODULES_GRID ||
                   (drives_the_gpus(node) && node->model && node->model->vgpu_subsystem);
    ModuleFlavour present = is_grid ? MODULES_GRID : driver->modules;
    bool can_drive = drives_the_gpus(node) || (node->model ? gpu_model_runs_on(node->model, present)
                                                           : present != MODULES_PROPRIETARY);
    if (wanted == MODULES_AUTO ? can_drive : wanted == present)
        return 0;
    (void)error_set(err, -EINVAL, "driver %s has the %s modules, and this node needs the %s ones",
                    driver->version, module_flavour_name(present),
                    module_flavour_name(driver_modules_for(node, driver->version)));
    return error_fix(err, "put those on the image, or let gpuboot install them");
}

/* The version that the image carries, if it will do with the modules that this node needs. */
static char *fitting_ami_version(const GpuNode *node)
{
    AUTO_FREE char *any = ami_driver_version(MODULES_OPEN);
    AUTO_FREE char *version = ami_driver_version(driver_modules_for(node, any));
    Error ignored = {0};
    return version && driver_check_version(node, version, &ignored) == 0 ? TAKE(version) : NULL;
}

static int install(const GpuNode *node, Error *err)
{
    const InstallConfig *config = &node->config->driver;
    AUTO_FREE char *carried = fitting_ami_version(node);
    if (carried)
        return driver_begin_change(node, err) < 0
                   ? error_code(err)
                   : ami_driver_install(node, driver_modules_for(node, carried), err);
    if (install_is_runfile(config) || driver_modules_for(node, NULL) == MODULES_GRID)
        return driver_install_runfile(node, err);
    return driver_install_packages(node, err);
}

static int install_and_confirm(const GpuNode *node, KernelDriver *ret, Error *err)
{
    kernel_driver_clear(ret);
    /* A downgrade can leave the libraries' links pointing at the files that it has removed. */
    if (install(node, err) < 0 || process_run_argv(ARGV("ldconfig"), node->deadline_ms, err) < 0)
        return error_code(err);
    modules_find_on_disk(node->deadline_ms, ret);
    if (!ret->version) {
        (void)error_set(err, -EIO,
                        "the driver is installed, but no module was built for this kernel");
        return error_fix(err, "see make.log under /var/lib/dkms; a new kernel needs a new driver");
    }
    if (driver_check_version(node, ret->version, err) < 0)
        return error_wrap(err, "an older module is still on the disk");
    return file_remove(CHANGING_PATH, err);
}

/* ret becomes the driver that the node is left with. */
static int settle(const GpuNode *node, KernelDriver *ret, Error *err)
{
    modules_find_loaded(ret);
    if (!ret->version || node->preparing) {
        kernel_driver_clear(ret);
        modules_find_on_disk(node->deadline_ms, ret);
    }
    bool cut_off = driver_change_was_cut_off();
    /* The image's own loader will pick these when there is a GPU. */
    if (node->preparing && !ret->version && !cut_off && node->config->modules == MODULES_AUTO &&
        (ret->version = fitting_ami_version(node)))
        return 0;
    if (check_fit(node, ret, err) == 0 && !cut_off)
        return 0;
    if (node->config->driver.source == SOURCE_NONE && !cut_off)
        return error_wrap(err, "gpu.driver.source is none");
    if (!node->unproven && !node->preparing && ret->version && !cut_off) {
        warning_publish("DriverNotChanged",
                        "%s, but a node that has joined keeps its driver; "
                        "replace the node to change it",
                        err->message);
        return 0;
    }
    log_info("%s", cut_off ? "finishing an install that was cut off" : err->message);
    return install_and_confirm(node, ret, err);
}

int driver_bring_up(const GpuNode *given, Error *err)
{
    /* A later boot goes on with the GPUs that it still has. */
    if (!given->preparing && (given->first_join || given->hardware->count == 0) &&
        gpu_node_check_count(given, err) < 0)
        return error_code(err);
    if (ami_driver_wait(given, err) < 0)
        return error_code(err);

    GpuNode node = *given;
    AUTO_HARDWARE GpuHardware hardware = {0};
    AUTO_KERNEL_DRIVER KernelDriver driver = {0};
    gpu_node_look(&node, &hardware);
    if (settle(&node, &driver, err) < 0 ||
        (gpu_node_needs_fabric_manager(&node) &&
         fabric_manager_ensure(&node, driver.version, err) < 0) ||
        modules_configure(&node, driver.modules, err) < 0)
        return error_code(err);
    if (node.preparing)
        return 0;
    if (modules_load(&node, err) < 0 || device_nodes_make(hardware.count, err) < 0)
        return error_code(err);
    return daemons_start(&node, err);
}
