/* The AMI until September 2026: one version as three dkms archives, and a unit that installs one.
 */
#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "nvidia/ami_layout.h"

#define LOADER_UNIT "nvidia-kmod-load.service"

static const char *const dkms_names[] = {
    [MODULES_OPEN] = "nvidia-open",
    [MODULES_PROPRIETARY] = "nvidia",
    [MODULES_GRID] = "nvidia-open-grid",
};

static void list(AmiDrivers *ret)
{
    for (ModuleFlavour modules = MODULES_OPEN; modules <= MODULES_GRID; modules++) {
        AUTO_LIST StringList archives = {0};
        file_find(&archives, "/var/lib/dkms-archive/%s/*", dkms_names[modules]);
        char *version = archives.count > 0 ? version_find(path_name(archives.items[0])) : NULL;
        if (!version)
            continue;
        AUTO_FREE char *record = xasprintf("/var/lib/dkms/%s/%s", dkms_names[modules], version);
        *ARRAY_APPEND(ret->items, ret->count) =
            (AmiDriver){&ami_archives, version, modules, xstrdup(dkms_names[modules]),
                        .in_place = file_is_directory(record)};
    }
}

static int retire(const GpuJob *job, const AmiDriver *successor, Error *err)
{
    AUTO_AMI_DRIVERS AmiDrivers drivers = {0};
    (void)successor;
    if (ami_unit_switch_off(LOADER_UNIT, err) < 0)
        return error_code(err);
    list(&drivers);
    for (size_t i = 0; i < drivers.count; i++) {
        AUTO_FREE char *name = xasprintf("%s/%s", drivers.items[i].place, drivers.items[i].version);
        Error not_installed = {0};
        (void)process_run_argv(ARGV("dkms", "remove", name, "--all"), job->deadline_ms,
                               &not_installed);
    }
    return 0;
}

static int install(const GpuJob *job, const AmiDriver *driver, Error *err)
{
    if (process_run_argv(ARGV("kmod-util", "load", driver->place), job->deadline_ms, err) < 0)
        return error_fix(err, "the AMI's modules must match its kernel; do not upgrade that");
    return 0;
}

const AmiLayout ami_archives = {list, .retire = retire, .install = install};
