/*
 * The AMI since September 2026: a tree in /opt/nvidia for each version, with modules of each
 * flavour. A first boot makes one tree `current`, and lays or copies its files over /usr.
 */
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "nvidia/ami_layout.h"

#define CURRENT "/opt/nvidia/current"
/* Its presence tells the AMI that the choice is made. */
#define FLAVOUR_PATH CURRENT "/.driver-flavor"
/* Its presence keeps the AMI from copying its modules. */
#define MODULES_COPIED_PATH CURRENT "/.loaded"
#define PROGRAMS_COPIED_PATH CURRENT "/.usr-bin-copied"
#define SETUP_UNIT "nvidia-setup.service"
#define RESOLVE_UNIT "nvidia-driver-resolve.service"
/* depmod prefers updates to the AMI's folder. The flavour follows, which is the record of it. */
#define OWN_MODULES "/lib/modules/%s/updates/gpuboot-%s"
#define LIBRARY_FOLDERS "/usr/lib{64,/*}"
#define COHERENT_MEMORY_PATH "/etc/modprobe.d/40-eks-nvidia-openrm.conf"

static char *read_version(const char *tree)
{
    AUTO_FREE char *path = xasprintf("%s/.version", tree);
    AUTO_FREE char *text = file_read_text(path);
    return version_find(text);
}

static void list_tree(const char *tree, bool is_current, AmiDrivers *ret)
{
    struct utsname machine;
    uname(&machine);
    AUTO_FREE char *version = read_version(tree);
    AUTO_FREE char *chosen = is_current ? file_read_text(FLAVOUR_PATH) : NULL;
    AUTO_LIST StringList own = {0};
    file_find(&own, OWN_MODULES, machine.release, "*");
    for (ModuleFlavour modules = MODULES_OPEN; modules <= MODULES_GRID && version; modules++) {
        const char *flavour = module_flavour_name(modules);
        AUTO_FREE char *folder = xasprintf("%s/flavors/%s", tree, flavour);
        if (file_is_directory(folder))
            *ARRAY_APPEND(ret->items, ret->count) =
                (AmiDriver){&ami_trees, xstrdup(version), modules, xstrdup(tree),
                            .in_place = own.count > 0 ? text_ends_with(own.items[0], flavour)
                                                      : text_equal(chosen, flavour)};
    }
}

/* By name, lts comes before pb. */
static void list(AmiDrivers *ret)
{
    AUTO_FREE char *current = realpath(CURRENT, NULL);
    AUTO_LIST StringList trees = {0};
    file_find(&trees, "/opt/nvidia/*/flavors");
    if (current)
        list_tree(current, true, ret);
    for (size_t i = 0; i < trees.count; i++) {
        AUTO_FREE char *named = path_parent(trees.items[i]);
        AUTO_FREE char *tree = realpath(named, NULL);
        if (tree && !text_equal(tree, current))
            list_tree(tree, false, ret);
    }
}

static int remove_all(const StringList *paths, Error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        if (file_remove_tree(paths->items[i], err) < 0)
            return error_code(err);
    }
    return 0;
}

/* Whether the AMI has acted on the choice, as it has not on a builder with no GPU. */
static bool is_exposed(void)
{
    struct stat usr, programs;
    return file_exists(PROGRAMS_COPIED_PATH) ||
           (stat("/usr", &usr) == 0 && stat("/usr/bin", &programs) == 0 &&
            usr.st_dev != programs.st_dev);
}

static int check_replaceable(Error *err)
{
    AUTO_LIST StringList units = {0};
    file_find(&units, "/{etc,usr/lib}/systemd/system/" RESOLVE_UNIT);
    if (units.count > 0 || is_exposed())
        return 0;
    (void)error_set(err, -ENOTSUP,
                    "this AMI lays a driver from /opt/nvidia over /usr as it boots, "
                    "which would cover any other");
    return error_fix(err, "ask for a version that is in /opt/nvidia, or start from an AMI that has "
                          "no NVIDIA driver");
}

static int record_flavour(ModuleFlavour modules, Error *err)
{
    AUTO_FREE char *line = xasprintf("%s\n", module_flavour_name(modules));
    return file_write_text(FLAVOUR_PATH, line, 0644, err);
}

/* With no choice made, none of the AMI's units runs, and nothing covers /usr. */
static int undo_choice(const AmiDriver *successor, Error *err)
{
    if (!successor && ami_unit_switch_off(RESOLVE_UNIT, err) < 0)
        return error_code(err);
    return file_remove(FLAVOUR_PATH, err);
}

/* On each boot it loads every module of the recorded flavour, and fails over one that is gone. */
static int redirect_setup(const AmiDriver *successor, const char *release, Error *err)
{
    if (file_write_text(MODULES_COPIED_PATH, release, 0644, err) < 0)
        return error_code(err);
    return successor ? record_flavour(successor->modules, err)
                     : ami_unit_switch_off(SETUP_UNIT, err);
}

/*
 * An overlay cannot be taken off a running machine, but it keeps what is removed or written below
 * it, also across boots. ldconfig would prefer the libraries of a newer tree, so those go.
 */
static int retire(const GpuJob *job, const AmiDriver *successor, Error *err)
{
    struct utsname machine;
    AUTO_AMI_DRIVERS AmiDrivers drivers = {0};
    AUTO_LIST StringList stale = {0};
    (void)job;
    uname(&machine);
    if ((is_exposed() ? redirect_setup(successor, machine.release, err)
                      : undo_choice(successor, err)) < 0)
        return error_code(err);

    list(&drivers);
    for (size_t i = 0; i < drivers.count; i++) {
        const char *version = drivers.items[i].version;
        if (!successor || !text_equal(version, successor->version))
            file_find(&stale, LIBRARY_FOLDERS "/{,vdpau/}*.so.%s", version);
    }
    file_find(&stale, OWN_MODULES, machine.release, "*");
    file_find(&stale, "/lib/modules/%s/extra/{,*/}{nvidia*,gdrdrv}.ko*", machine.release);
    return remove_all(&stale, err);
}

/* In the AMI's own terms, so that its units do on later boots what they would have done. */
static int make_choice(const AmiDriver *driver, Error *err)
{
    if ((!text_equal(driver->place, CURRENT) && file_link(CURRENT, driver->place, err) < 0) ||
        file_write_text(COHERENT_MEMORY_PATH, "options nvidia NVreg_CoherentGPUMemoryMode=driver\n",
                        0644, err) < 0)
        return error_code(err);
    return record_flavour(driver->modules, err);
}

static int copy(const GpuJob *job, const char *from, const char *to, Error *err)
{
    if (file_make_directory(to, err) < 0)
        return error_code(err);
    return process_run_argv(
        ARGV("cp", "-RPT", "--preserve=mode", "--reflink=auto", "--remove-destination", from, to),
        job->deadline_ms, err);
}

/* All of it; or, where the AMI has laid that tree over /usr, what its set-up copies beside. */
static int copy_user_space(const GpuJob *job, const AmiDriver *driver, Error *err)
{
    AUTO_LIST StringList exposed = {0};
    AUTO_LIST StringList folders = {0};
    AUTO_FREE char *current = realpath(CURRENT, NULL);
    if (is_exposed() && text_equal(current, driver->place))
        file_find(&exposed, LIBRARY_FOLDERS "/libnvidia-ml.so.%s", driver->version);
    file_find(&folders, "%s/usr/%s", driver->place,
              exposed.count > 0 ? "lib" : "{bin,lib,lib64,sbin,share}");
    for (size_t i = 0; i < folders.count; i++) {
        if (copy(job, folders.items[i], folders.items[i] + strlen(driver->place), err) < 0)
            return error_code(err);
    }
    return 0;
}

static int install(const GpuJob *job, const AmiDriver *driver, Error *err)
{
    struct utsname machine;
    uname(&machine);
    const char *flavour = module_flavour_name(driver->modules);
    AUTO_FREE char *built =
        xasprintf("%s/flavors/%s/lib/modules/%s", driver->place, flavour, machine.release);
    AUTO_FREE char *installed = xasprintf(OWN_MODULES, machine.release, flavour);
    if (!file_is_directory(built)) {
        (void)error_set(err, -ENOENT, "%s has no modules for kernel %s", driver->place,
                        machine.release);
        return error_fix(err, "the AMI's modules must match its kernel; do not upgrade that");
    }
    if ((!file_exists(FLAVOUR_PATH) && make_choice(driver, err) < 0) ||
        copy_user_space(job, driver, err) < 0 || copy(job, built, installed, err) < 0 ||
        file_write_text(MODULES_COPIED_PATH, machine.release, 0644, err) < 0 ||
        process_run_argv(ARGV("depmod"), job->deadline_ms, err) < 0)
        return error_code(err);
    sync();
    return 0;
}

const AmiLayout ami_trees = {list, check_replaceable, retire, install, copy_user_space};
