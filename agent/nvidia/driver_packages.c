#include "base/process.h"
#include "nvidia/daemons.h"
#include "nvidia/driver_change.h"
#include "nvidia/driver_choice.h"
#include "nvidia/driver_install.h"

/* As NVIDIA names them for Amazon Linux, Debian and Ubuntu, and as Debian and Ubuntu do. */
#define OPEN_MODULES                                                                               \
    "kmod-nvidia-open-dkms nvidia-kernel-open-dkms nvidia-open-kernel-dkms nvidia-dkms-@-open "    \
    "nvidia-dkms-@-server-open nvidia-dkms-open"
#define PROPRIETARY_MODULES                                                                        \
    "kmod-nvidia-latest-dkms nvidia-kernel-dkms nvidia-dkms-@ nvidia-dkms-@-server nvidia-dkms"
#define FABRIC_MANAGERS "nvidia-fabricmanager nvidia-fabricmanager-@ nvidia-fabric-manager"
#define DEBIAN_VIDEO "libnvcuvid1 libnvidia-encode1 libnvidia-opticalflow1"
#define DEBIAN_GRAPHICS "nvidia-driver-libs nvidia-vulkan-icd libnvoptix1"

/* The first row whose first package is on offer is taken, with those of the rest that are. */
static const struct {
    const char *compute; /* with MPS and the video libraries */
    const char *graphics;
} user_space[] = {
    {"nvidia-driver-cuda nvidia-persistenced " DEBIAN_VIDEO, DEBIAN_GRAPHICS},
    {"libnvidia-compute-@ nvidia-compute-utils-@ nvidia-utils-@ libnvidia-decode-@ "
     "libnvidia-encode-@",
     "libnvidia-gl-@"},
    {"libnvidia-compute-@-server nvidia-compute-utils-@-server nvidia-utils-@-server "
     "libnvidia-decode-@-server libnvidia-encode-@-server",
     "libnvidia-gl-@-server"},
    {"libnvidia-compute nvidia-compute-utils nvidia-persistenced libnvidia-decode libnvidia-encode",
     "libnvidia-gl"},
    {"libcuda1 libnvidia-ml1 nvidia-smi nvidia-persistenced nvidia-cuda-mps " DEBIAN_VIDEO,
     DEBIAN_GRAPHICS},
};

static const Candidate *find_any(const Packages *packages, const char *names, const char *version)
{
    AUTO_LIST StringList list = {0};
    const Candidate *candidate = NULL;
    list_split(&list, names, " ");
    for (size_t i = 0; i < list.count && !candidate; i++)
        candidate = packages_find(packages, list.items[i], version);
    return candidate;
}

static const Candidate *find_module(const Packages *packages, const char *version)
{
    bool open = driver_modules_for(packages->job, version) == MODULES_OPEN;
    return find_any(packages, open ? OPEN_MODULES : PROPRIETARY_MODULES, version);
}

static void list_versions(const Packages *packages, StringList *ret)
{
    bool needs_fabric = gpu_job_needs_fabric_manager(packages->job);
    for (size_t i = 0; i < packages->candidate_count; i++) {
        const Candidate *candidate = &packages->candidates[i];
        if (strstr(candidate->name, "dkms") && !list_contains(ret, candidate->version) &&
            find_module(packages, candidate->version) &&
            (!needs_fabric || find_any(packages, FABRIC_MANAGERS, candidate->version)))
            list_add(ret, candidate->version);
    }
}

static const Candidate *pick_module(const Packages *packages, const void *unused)
{
    AUTO_LIST StringList versions = {0};
    (void)unused;
    list_versions(packages, &versions);
    const char *version = driver_pick_version(packages->job, &versions);
    return version ? find_module(packages, version) : NULL;
}

/* Ubuntu's -server packages conflict with the others of the same version. */
static void add_user_space(const Packages *packages, const Candidate *module, StringList *specs)
{
    for (size_t i = 0; i < ARRAY_SIZE(user_space); i++) {
        AUTO_LIST StringList names = {0};
        list_split(&names, user_space[i].compute, " ");
        if (!strstr(names.items[0], "-server") != !strstr(module->name, "-server") ||
            !packages_find(packages, names.items[0], module->version))
            continue;
        if (packages->job->config->graphics)
            list_split(&names, user_space[i].graphics, " ");
        for (size_t j = 0; j < names.count; j++)
            packages_add_spec(packages, packages_find(packages, names.items[j], module->version),
                              specs);
        return;
    }
}

static void add_fabric(const Packages *packages, const char *version, StringList *specs)
{
    const GpuType *type = packages->job->type;
    packages_add_spec(packages, find_any(packages, FABRIC_MANAGERS, version), specs);
    if (type && type->fabric == FABRIC_NVSWITCH_NVLSM)
        list_split(specs, "nvlsm infiniband-diags", " ");
}

static int clear_the_way(Packages *packages, Error *err)
{
    const GpuJob *job = packages->job;
    AUTO_FREE char *uninstaller = process_find("nvidia-uninstall");
    /* dnf would take packages whose scripts never ran for installed. */
    bool redo = driver_change_was_cut_off() && packages->manager == &dnf_manager;
    if (driver_begin_change(job, NULL, err) < 0 ||
        (redo && packages_remove_driver(packages, err) < 0))
        return error_code(err);
    if (uninstaller && process_run_argv(ARGV(uninstaller, "--silent"), job->deadline_ms, err) < 0)
        return error_fix(err, "see /var/log/nvidia-uninstall.log");
    return 0;
}

int driver_install_packages(const GpuJob *job, Error *err)
{
    AUTO_PACKAGES Packages packages = {0};
    AUTO_LIST StringList specs = {0};
    const Candidate *module = NULL;
    if (packages_open(job, &packages, err) < 0 ||
        packages_pick(&packages, REPOSITORY_DRIVER, &job->config->driver, pick_module, NULL,
                      &module, err) < 0)
        return error_code(err);
    if (!module) {
        list_versions(&packages, &specs);
        return driver_explain_none(job, &specs, "the package repositories", err);
    }
    packages_add_spec(&packages, module, &specs);
    add_user_space(&packages, module, &specs);

    if (packages_ensure_build_tools(&packages, err) < 0 || clear_the_way(&packages, err) < 0 ||
        packages.manager->pin_driver(module->version, err) < 0)
        return error_code(err);
    return packages_install(&packages, &specs, err);
}

static const Candidate *pick_fabric_manager(const Packages *packages, const void *version)
{
    return find_any(packages, FABRIC_MANAGERS, version);
}

int fabric_manager_ensure(const GpuJob *job, const char *version, Error *err)
{
    const InstallConfig *driver = &job->config->driver;
    AUTO_FREE char *present = fabric_manager_version(job->deadline_ms);
    if (text_equal(present, version))
        return 0;

    AUTO_PACKAGES Packages packages = {0};
    AUTO_LIST StringList specs = {0};
    const Candidate *candidate = NULL;
    if (driver->source != SOURCE_NONE &&
        (packages_open(job, &packages, err) < 0 ||
         packages_pick(&packages, REPOSITORY_DRIVER,
                       install_is_runfile(driver) ? &(InstallConfig){0} : driver,
                       pick_fabric_manager, version, &candidate, err) < 0))
        return error_code(err);
    if (!candidate) {
        (void)error_set(err, -ENOENT,
                        "the NVSwitch needs fabric manager %s, the driver's version, "
                        "and %s is installed",
                        version, present ? present : "none");
        return error_fix(err,
                         "put it on the image, or choose a driver that a repository has it for");
    }
    /* Its package has another name in some branches, and the same files. */
    if (present && packages_remove_fabric_manager(&packages, err) < 0)
        return error_code(err);
    add_fabric(&packages, version, &specs);
    if (packages.manager->pin_driver(version, err) < 0)
        return error_code(err);
    return packages_install(&packages, &specs, err);
}
