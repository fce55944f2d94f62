#include "nvidia/modules.h"

#include <fnmatch.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"

#define OPTIONS_PATH "/etc/modprobe.d/gpuboot-nvidia.conf"
#define EXTRA_MODULES_FIX "install the kernel's extra modules package on the AMI"

bool modules_is_loaded(const char *module)
{
    AUTO_FREE char *path = xasprintf("/sys/module/%s", module);
    return file_is_directory(path);
}

static KernelDriver identify(char *version, bool open)
{
    return (KernelDriver){version, open ? MODULES_OPEN : MODULES_PROPRIETARY};
}

void modules_find_loaded(KernelDriver *ret)
{
    AUTO_FREE char *banner = file_read_text("/proc/driver/nvidia/version");
    *ret = identify(version_find(banner), banner && strstr(banner, "Open Kernel"));
}

void modules_find_on_disk(int64_t deadline_ms, KernelDriver *ret)
{
    /* Debian renames the module, and has modprobe.d lead from the one name to the other. */
    static const char *const names[] = {"nvidia", "nvidia-current", "nvidia-current-open"};
    *ret = (KernelDriver){0};
    for (size_t i = 0; i < ARRAY_SIZE(names) && !ret->version; i++) {
        AUTO_BUFFER Buffer text = {0};
        Error ignored = {0};
        Command command = {ARGV("modinfo", names[i]), .output = &text, .deadline_ms = deadline_ms};
        if (process_run(&command, &ignored) == 0)
            *ret = identify(version_find(strstr(buffer_text(&text), "\nversion:")),
                            strstr(buffer_text(&text), "Dual MIT/GPL"));
    }
}

void kernel_driver_clear(KernelDriver *driver)
{
    free(TAKE(driver->version));
}

int modules_configure(const GpuJob *job, ModuleFlavour modules, Error *err)
{
    bool no_gsp = modules == MODULES_PROPRIETARY && gpu_model_avoids_gsp(job->model);
    AUTO_FREE char *text =
        xasprintf("# Written by gpuboot.\nblacklist nouveau\nblacklist nova_core\n"
                  "options nouveau modeset=0\n%s",
                  no_gsp ? "options nvidia NVreg_EnableGpuFirmware=0\n" : "");
    return file_write_text(OPTIONS_PATH, text, 0644, err);
}

static int explain_load_failure(Error *err)
{
    if (strstr(err->message, "Key was rejected") || strstr(err->message, "Required key")) {
        (void)error_wrap(err, "Secure Boot refuses the NVIDIA module, which has no enrolled key");
        return error_fix(err, "use an image without Secure Boot, or one with signed modules");
    }
    if (strstr(err->message, "No such device")) {
        (void)error_wrap(err, "the installed driver does not support this GPU");
        return error_fix(err,
                         "ask for a newer gpu.driver.version, and leave gpu.driver.modules out");
    }
    if (strstr(err->message, "Unknown symbol"))
        return error_fix(err, EXTRA_MODULES_FIX);
    return error_default_fix(err, "see the NVRM lines in dmesg");
}

int modules_unload_rivals(const GpuJob *job, Error *err)
{
    static const char *const rivals[] = {"nouveau", "nova_core"};
    for (size_t i = 0; i < ARRAY_SIZE(rivals) && !modules_is_loaded("nvidia"); i++) {
        if (modules_is_loaded(rivals[i]) &&
            process_run_argv(ARGV("modprobe", "-r", rivals[i]), job->deadline_ms, err) < 0) {
            (void)error_wrap(err, "%s holds the GPU", rivals[i]);
            return error_fix(err, "reboot, now that it is blacklisted, or keep it off the image");
        }
    }
    return 0;
}

int modules_load(const GpuJob *job, Error *err)
{
    static const char *const needed[] = {"nvidia", "nvidia_uvm"};
    if (modules_unload_rivals(job, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (!modules_is_loaded(needed[i]) &&
            process_run_argv(ARGV("modprobe", needed[i]), job->deadline_ms, err) < 0)
            return explain_load_failure(err);
    }
    return 0;
}

int modules_check_symbols(const GpuJob *job, Error *err)
{
    struct utsname machine;
    uname(&machine);
    /* The headers list the kernel's own symbols. With none, no module was built here. */
    AUTO_FREE char *symbols = xasprintf("/lib/modules/%s/build/Module.symvers", machine.release);
    AUTO_BUFFER Buffer warnings = {0};
    AUTO_LIST StringList lines = {0};
    if (!file_exists(symbols))
        return 0;
    Command command = {ARGV("depmod", "--dry-run", "--errsyms", "--symvers", symbols),
                       .errors = &warnings, .deadline_ms = job->deadline_ms};
    if (process_run(&command, err) < 0)
        return error_code(err);
    list_split(&lines, buffer_text(&warnings), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        /* CUDA does without the others, and nvidia-peermem wants an InfiniBand stack. */
        if (fnmatch("*/nvidia@(|-current|-current-open)?(-uvm).ko* needs unknown symbol *",
                    lines.items[i], FNM_EXTMATCH) != 0)
            continue;
        (void)error_set(err, -ENOEXEC, "the driver could not be loaded: %s",
                        strrchr(lines.items[i], '/') + 1);
        return error_fix(err, EXTRA_MODULES_FIX);
    }
    return 0;
}
