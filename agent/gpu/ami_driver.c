#include "gpu/ami_driver.h"

#include "base/file.h"
#include "base/process.h"
#include "base/systemd.h"
#include "base/version.h"
#include "model/paths.h"

#define LOADER_UNIT "nvidia-kmod-load.service"
#define LOADER_OFF_PATH UNIT_DIRECTORY "/" LOADER_UNIT ".d/gpuboot.conf"
#define ARCHIVE_DIRECTORY "/var/lib/dkms-archive"

static const char *const dkms_names[] = {
    [MODULES_OPEN] = "nvidia-open",
    [MODULES_PROPRIETARY] = "nvidia",
    [MODULES_GRID] = "nvidia-open-grid",
};

int ami_driver_wait(const GpuNode *node, Error *err)
{
    UnitState state;
    if (!file_is_directory(ARCHIVE_DIRECTORY) || !file_is_directory("/run/systemd/system"))
        return 0;
    return systemd_wait_settled(LOADER_UNIT, node->deadline_ms, &state, err);
}

char *ami_driver_version(ModuleFlavour modules)
{
    AUTO_FREE char *folder = xasprintf(ARCHIVE_DIRECTORY "/%s", dkms_names[modules]);
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    (void)file_list_directory(folder, &names, &ignored);
    return names.count > 0 ? version_find(names.items[0]) : NULL;
}

bool ami_driver_is_installed(ModuleFlavour modules)
{
    AUTO_FREE char *version = ami_driver_version(modules);
    AUTO_FREE char *folder =
        xasprintf("/var/lib/dkms/%s/%s", dkms_names[modules], version ? version : "");
    return version && file_is_directory(folder);
}

int ami_driver_retire(const GpuNode *node, Error *err)
{
    if (!file_is_directory(ARCHIVE_DIRECTORY))
        return 0;
    if (file_write_text(LOADER_OFF_PATH,
                        "# Written by gpuboot, which has chosen another driver.\n[Unit]\n"
                        "ConditionPathExists=!" LOADER_OFF_PATH "\n",
                        0644, err) < 0)
        return error_code(err);
    for (ModuleFlavour modules = MODULES_OPEN; modules <= MODULES_GRID; modules++) {
        AUTO_FREE char *version = ami_driver_version(modules);
        AUTO_FREE char *name = xasprintf("%s/%s", dkms_names[modules], version ? version : "");
        Error not_installed = {0};
        if (version)
            (void)process_run_argv(ARGV("dkms", "remove", name, "--all"), node->deadline_ms,
                                   &not_installed);
    }
    return 0;
}

int ami_driver_install(const GpuNode *node, ModuleFlavour modules, Error *err)
{
    if (process_run_argv(ARGV("kmod-util", "load", dkms_names[modules]), node->deadline_ms, err) <
        0)
        return error_fix(err, "the image's modules must match its kernel; do not upgrade that");
    return 0;
}
