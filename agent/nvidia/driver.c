#include "nvidia/driver.h"

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "gpu/device_nodes.h"
#include "nvidia/ami_setup.h"
#include "nvidia/daemons.h"
#include "nvidia/driver_change.h"
#include "nvidia/driver_choice.h"
#include "nvidia/driver_fit.h"
#include "nvidia/driver_install.h"
#include "nvidia/holders.h"
#include "nvidia/modules.h"
#include "state/warnings.h"

#define NO_GRAPHICS "gpu.driver.graphics is set, but driver %s is installed without EGL and Vulkan"

typedef enum Outcome {
    DRIVER_KEPT,
    DRIVER_CHANGED,
    DRIVER_LEFT_TO_AMI, /* which puts it in place once there is a GPU */
} Outcome;

static int install(const GpuJob *job, const AmiDriver *carried, Error *err)
{
    if (carried) {
        log_info("using the AMI's own driver %s, with the %s modules", carried->version,
                 module_flavour_name(carried->modules));
        return driver_begin_change(job, carried, err) < 0
                   ? error_code(err)
                   : carried->layout->install(job, carried, err);
    }
    if (install_is_runfile(&job->config->driver) || driver_modules_for(job, NULL) == MODULES_GRID)
        return driver_install_runfile(job, err);
    return driver_install_packages(job, err);
}

static int install_and_confirm(const GpuJob *job, const AmiDriver *carried, KernelDriver *ret,
                               Error *err)
{
    kernel_driver_clear(ret);
    /* A downgrade can leave the libraries' links pointing at the files that it has removed. */
    if (install(job, carried, err) < 0 ||
        process_run_argv(ARGV("ldconfig"), job->deadline_ms, err) < 0)
        return error_code(err);
    modules_find_on_disk(job->deadline_ms, ret);
    if (!ret->version) {
        (void)error_set(err, -EIO,
                        "the driver is installed, but no module was built for this kernel");
        return error_fix(err, "see make.log under /var/lib/dkms; a new kernel needs a new driver");
    }
    if (driver_check_version(job, ret->version, err) < 0)
        return error_wrap(err, "an older module is still on the disk");
    return driver_end_change(err);
}

/* ret becomes the driver that the node is left with. Returns an Outcome. */
static int settle(const GpuJob *job, KernelDriver *ret, Error *err)
{
    AUTO_AMI_DRIVERS AmiDrivers carried = {0};
    ami_drivers_find(&carried);
    const AmiDriver *fitting = driver_pick_carried(job, &carried);
    driver_find(job, ret);
    bool cut_off = driver_change_was_cut_off();
    if (job->preparing && !ret->version && !cut_off && fitting &&
        driver_is_amis_choice(job, &carried)) {
        *ret = (KernelDriver){xstrdup(fitting->version), fitting->modules};
        return DRIVER_LEFT_TO_AMI;
    }
    if (driver_check_fit(job, ret, err) == 0 && !cut_off)
        return DRIVER_KEPT;
    if (job->config->driver.source == SOURCE_NONE && !cut_off)
        return error_wrap(err, "gpu.driver.source is none");
    if (!job->unproven && !job->preparing && ret->version && !cut_off) {
        warning_publish("DriverNotChanged",
                        "%s, but a node that has joined keeps its driver; "
                        "replace the node to change it",
                        err->message);
        return DRIVER_KEPT;
    }
    log_info("%s", cut_off ? "finishing an install that was cut off" : err->message);
    int r = install_and_confirm(job, fitting, ret, err);
    if (r != -EALREADY)
        return r < 0 ? r : DRIVER_CHANGED;
    driver_find(job, ret);
    log_info("keeping driver %s, which has come meanwhile", ret->version);
    return DRIVER_KEPT;
}

/* Any of NVIDIA's programs may have loaded the old modules again before the new were in place. */
static int load_changed(const GpuJob *job, Error *err)
{
    AUTO_KERNEL_DRIVER KernelDriver loaded = {0};
    if (holders_release(job, err) < 0 || modules_load(job, err) < 0)
        return error_code(err);
    modules_find_loaded(&loaded);
    if (driver_check_fit(job, &loaded, err) == 0)
        return 0;
    (void)error_wrap(err, "the kernel has loaded another driver than the one just installed");
    return error_fix(err, "remove the other nvidia.ko from /lib/modules on the AMI");
}

static bool lacks_graphics(const GpuJob *job, const char *version)
{
    AUTO_LIST StringList libraries = {0};
    if (job->config->graphics)
        file_find(&libraries, "/usr/lib{64,/*,/*/nvidia/*}/libEGL_nvidia.so.%s", version);
    return job->config->graphics && libraries.count == 0;
}

int driver_check_kept(const GpuJob *job, Error *err)
{
    AUTO_KERNEL_DRIVER KernelDriver driver = {0};
    driver_find(job, &driver);
    if (job->unproven || !driver.version || driver_change_was_cut_off())
        return 0;
    if (lacks_graphics(job, driver.version))
        (void)error_set(err, -ENOENT, NO_GRAPHICS, driver.version);
    else if (driver_check_fit(job, &driver, err) == 0)
        return 0;
    return err->code = modules_is_loaded("nvidia") ? -EBUSY : -EAGAIN;
}

static int bring_up(const GpuJob *job, bool ami_has_failed, Error *err)
{
    AUTO_KERNEL_DRIVER KernelDriver driver = {0};
    int outcome = settle(job, &driver, err);
    if (outcome < 0 || (outcome == DRIVER_KEPT && ami_has_failed &&
                        ami_driver_finish(job, driver.version, err) < 0))
        return error_code(err);
    if (outcome == DRIVER_LEFT_TO_AMI)
        return modules_configure(job, driver.modules, err) < 0 ? error_code(err) : 0;
    if ((gpu_job_needs_fabric_manager(job) &&
         fabric_manager_ensure(job, driver.version, err) < 0) ||
        modules_configure(job, driver.modules, err) < 0)
        return error_code(err);
    if (lacks_graphics(job, driver.version))
        warning_publish("GraphicsMissing", NO_GRAPHICS "; add its graphics packages to the AMI",
                        driver.version);
    if (job->preparing)
        return modules_check_symbols(job, err);
    if ((outcome == DRIVER_CHANGED ? load_changed(job, err) : modules_load(job, err)) < 0 ||
        device_nodes_make(job->hardware->count, err) < 0)
        return error_code(err);
    return daemons_start(job, err);
}

int driver_bring_up(const GpuJob *given, Error *err)
{
    /* A later boot goes on with the GPUs that it still has. */
    if (!given->preparing && (given->first_join || given->hardware->count == 0) &&
        gpu_job_check_count(given, err) < 0)
        return error_code(err);
    if (ami_setup_wait(given, err) < 0)
        return error_code(err);

    GpuJob job = *given;
    AUTO_HARDWARE GpuHardware hardware = {0};
    DriverHolders holders = {0};
    gpu_job_look(&job, &hardware);
    job.holders = &holders;
    /* Where the driver is loaded and is not the AMI's, a failed unit is somebody else's. */
    bool concerns_ami = !job.preparing && (!modules_is_loaded("nvidia") || ami_driver_is_carried());
    AUTO_FREE char *failure = concerns_ami ? ami_setup_failure() : NULL;
    int r = bring_up(&job, failure != NULL, err);
    holders_resume(&job);
    if (failure && r < 0)
        return error_wrap(err, "the AMI's %s, and so has gpuboot's own try", failure);
    if (failure) {
        warning_publish("AmiSetupFailed", "the AMI's %s; gpuboot has done without it", failure);
        log_console("WARNING the AMI's %s; gpuboot has done without it", failure);
    }
    return r;
}
