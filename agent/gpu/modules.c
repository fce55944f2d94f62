#include "gpu/modules.h"

#include <glob.h>

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "gpu/ami_driver.h"

#define OPTIONS_PATH "/etc/modprobe.d/gpuboot-nvidia.conf"

static bool is_loaded(const char *module)
{
    AUTO_FREE char *path = xasprintf("/sys/module/%s", module);
    return file_is_directory(path);
}

/*
 * The GRID modules carry no mark of their own, but only that driver brings this daemon. An EKS
 * image has the daemon whichever of its builds is installed, and there DKMS tells.
 */
static KernelDriver identify(char *version, bool open)
{
    AUTO_FREE char *daemon = process_find("nvidia-gridd");
    AUTO_FREE char *carried = ami_driver_version(MODULES_GRID);
    bool grid = version && text_equal(carried, version) ? ami_driver_is_installed(MODULES_GRID)
                                                        : daemon != NULL;
    return (KernelDriver){version, grid ? MODULES_GRID : open ? MODULES_OPEN : MODULES_PROPRIETARY};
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

int modules_configure(const GpuNode *node, ModuleFlavour modules, Error *err)
{
    bool no_gsp = modules == MODULES_PROPRIETARY && gpu_model_avoids_gsp(node->model);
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
        return error_fix(err, "install the kernel's extra modules package on the image");
    return error_default_fix(err, "see the NVRM lines in dmesg");
}

int modules_load(const GpuNode *node, Error *err)
{
    static const char *const rivals[] = {"nouveau", "nova_core"};
    static const char *const needed[] = {"nvidia", "nvidia_uvm"};
    for (size_t i = 0; i < ARRAY_SIZE(rivals) && !is_loaded("nvidia"); i++) {
        if (is_loaded(rivals[i]) &&
            process_run_argv(ARGV("modprobe", "-r", rivals[i]), node->deadline_ms, err) < 0) {
            (void)error_wrap(err, "%s holds the GPU", rivals[i]);
            return error_fix(err, "reboot, now that it is blacklisted, or keep it off the image");
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (!is_loaded(needed[i]) &&
            process_run_argv(ARGV("modprobe", needed[i]), node->deadline_ms, err) < 0)
            return explain_load_failure(err);
    }
    return 0;
}

static char *list_users(void)
{
    AUTO_LIST StringList names = {0};
    glob_t found = {0};
    (void)glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *target = file_link_target(found.gl_pathv[i]);
        if (!target || !text_after(target, "/dev/nvidia"))
            continue;
        AUTO_FREE char *path = xasprintf("/proc/%ld/comm", strtol(found.gl_pathv[i] + 6, NULL, 10));
        AUTO_FREE char *name = file_read_text(path);
        if (name && !list_contains(&names, name))
            list_add(&names, name);
    }
    globfree(&found);
    return names.count > 0 ? list_join(&names, ", ") : xstrdup("another program");
}

int modules_unload(const GpuNode *node, Error *err)
{
    static const char *const modules[] = {"gdrdrv",     "nvidia_fs",      "nvidia_peermem",
                                          "nvidia_drm", "nvidia_modeset", "nvidia_uvm",
                                          "nvidia"};
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
        if (!is_loaded(modules[i]) ||
            process_run_argv(ARGV("rmmod", modules[i]), node->deadline_ms, err) == 0)
            continue;
        AUTO_FREE char *users = list_users();
        (void)error_set(err, -EBUSY, "the loaded driver is in use by %s, so it cannot be replaced",
                        users);
        return error_fix(err, "keep that program from starting before gpuboot, or bake the driver "
                              "with 'gpuboot prepare'");
    }
    return 0;
}
