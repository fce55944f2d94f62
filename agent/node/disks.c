#include "node/disks.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "net/service.h"

#define DISK_PATTERN "/dev/disk/by-id/*NVMe_Instance_Storage_*"
#define ARRAY_NAME "kubernetes"
#define ARRAY_PATH "/dev/md/" ARRAY_NAME
#define BLKID_FOUND_NOTHING 2

static const struct {
    const char *path;
    const char *name; /* in disabledMounts */
    const char *unit;
} folders[] = {
    {"/var/lib/kubelet", "", "kubelet.service"},
    {"/var/log/pods", "PodLogs", "kubelet.service"},
    {"/var/lib/containerd", "Containerd", "containerd.service"},
    {"/var/lib/soci-snapshotter-grpc", "SOCI", "soci-snapshotter.service"},
};

/* Each disk has several names there, and each partition too. */
static void find_disks(StringList *ret)
{
    AUTO_LIST StringList names = {0};
    file_find(&names, DISK_PATTERN);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *disk = realpath(names.items[i], NULL);
        if (disk && !strstr(names.items[i], "-part") && !list_contains(ret, disk))
            list_add(ret, disk);
    }
    list_sort(ret);
}

static int run(const char *const argv[], int64_t deadline_ms, Error *err)
{
    int r = process_run_argv(argv, deadline_ms, err);
    if (r == -ENOENT)
        return error_fix(err, "install mdadm and xfsprogs on the image");
    return r < 0 ? error_default_fix(err, "see dmesg for disk errors; replace the instance") : 0;
}

typedef struct Content {
    char kind[64]; /* "" for a blank disk */
    bool in_array;
} Content;

static int probe(const char *device, int64_t deadline_ms, Content *ret, Error *err)
{
    AUTO_BUFFER Buffer output = {0};
    int status = 0;
    Command command = {ARGV("blkid", "--probe", "--output", "export", device), .output = &output,
                       .ret_status = &status, .deadline_ms = deadline_ms};
    *ret = (Content){0};
    /* blkid also finds nothing on a device that it cannot open. */
    if (access(device, R_OK) < 0) {
        (void)error_errno(err, -errno, "read %s", device);
        return error_fix(err, "see dmesg for disk errors; replace the instance");
    }
    if (process_run(&command, err) < 0 && status != BLKID_FOUND_NOTHING)
        return error_default_fix(err, "see dmesg for disk errors, and that the image has blkid");

    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&output), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *label = text_after(lines.items[i], "LABEL=");
        if (text_after(lines.items[i], "TYPE="))
            snprintf(ret->kind, sizeof(ret->kind), "%s", strchr(lines.items[i], '=') + 1);
        else if (text_after(lines.items[i], "PTTYPE=") && !*ret->kind)
            snprintf(ret->kind, sizeof(ret->kind), "partitions");
        ret->in_array |=
            label && (text_equal(label, ARRAY_NAME) || text_ends_with(label, ":" ARRAY_NAME));
    }
    ret->in_array &= text_equal(ret->kind, "linux_raid_member");
    return 0;
}

/* Whether this device is mounted, or something is mounted on this directory. */
static bool is_mounted(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    struct mntent entry;
    char line[2 * PATH_MAX];
    bool found = false;
    while (!found && getmntent_r(table, &entry, line, sizeof(line)))
        found = text_equal(entry.mnt_fsname, real) || text_equal(entry.mnt_dir, real);
    endmntent(table);
    return found;
}

static int format_and_mount(const char *device, const char *target, int64_t deadline_ms, Error *err)
{
    Content content;
    if (probe(device, deadline_ms, &content, err) < 0)
        return error_code(err);
    /* The disks come trimmed. The log's stripe unit must be smaller than the array's. */
    if (!*content.kind && run(ARGV("mkfs.xfs", "-K", "-l", "su=8b", device), deadline_ms, err) < 0)
        return error_code(err);
    if (file_make_directory(target, err) < 0)
        return error_code(err);
    if (mount(device, target, *content.kind ? content.kind : "xfs", MS_NOATIME, NULL) == 0)
        return 0;
    (void)error_errno(err, -errno, "mount %s on %s", device, target);
    return error_fix(err, "see dmesg; a stop and start gives the instance blank disks");
}

static int mount_each(const StringList *disks, const char *base, int64_t deadline_ms, Error *err)
{
    for (size_t i = 0; i < disks->count; i++) {
        AUTO_FREE char *target = xasprintf("%s/%zu", base, i + 1);
        Content content;
        if (is_mounted(disks->items[i]))
            continue;
        if (probe(disks->items[i], deadline_ms, &content, err) < 0)
            return error_code(err);
        if (*content.kind && !text_equal(content.kind, "xfs"))
            log_warning("%s holds %s, so it is left alone", disks->items[i], content.kind);
        else if (format_and_mount(disks->items[i], target, deadline_ms, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* The running array that holds the disk, under whatever name udev assembled it; or NULL. */
static char *array_of(const char *disk)
{
    AUTO_FREE char *folder = xasprintf("/sys/class/block/%s/holders", path_name(disk));
    AUTO_LIST StringList holders = {0};
    Error ignored = {0};
    (void)file_list_directory(folder, &holders, &ignored);
    return holders.count > 0 ? xasprintf("/dev/%s", holders.items[0]) : NULL;
}

static int count_members(const StringList *disks, int64_t deadline_ms, Error *err)
{
    int members = 0;
    for (size_t i = 0; i < disks->count; i++) {
        Content content;
        if (probe(disks->items[i], deadline_ms, &content, err) < 0)
            return error_code(err);
        if (*content.kind && !content.in_array) {
            (void)error_set(err, -EEXIST, "%s already holds data (%s), so no array is made of it",
                            disks->items[i], content.kind);
            return error_fix(err, "remove instance.localStorage, or the script that uses the disk");
        }
        members += content.in_array;
    }
    return members;
}

static int start_array(const StringList *disks, DiskStrategy strategy, int64_t deadline_ms,
                       Error *err)
{
    int members = count_members(disks, deadline_ms, err);
    AUTO_FREE char *running = array_of(disks->items[0]);
    if (members < 0 || (running && members == (int)disks->count))
        return members < 0 ? members : 0;

    AUTO_LIST StringList argv = {0};
    /* Fewer members than disks are what a creation that was cut off leaves. */
    if (members == (int)disks->count) {
        list_split(&argv, "mdadm --assemble " ARRAY_PATH, " ");
    } else {
        if (running && run(ARGV("mdadm", "--stop", running), deadline_ms, err) < 0)
            return error_code(err);
        list_split(&argv, "mdadm --create --force --run " ARRAY_PATH " --name=" ARRAY_NAME, " ");
        list_printf(&argv, "--level=%d", strategy == DISKS_RAID10 ? 10 : 0);
        list_printf(&argv, "--raid-devices=%zu", disks->count);
    }
    for (size_t i = 0; i < disks->count; i++)
        list_add(&argv, disks->items[i]);
    return run((const char *const *)argv.items, deadline_ms, err);
}

static int move_folder(size_t index, const char *array, int64_t deadline_ms, Error *err)
{
    const char *path = folders[index].path;
    AUTO_FREE char *target = xasprintf("%s/%s", array, path_name(path));
    AUTO_FREE char *partial = xasprintf("%s.partial", target);
    if (file_is_directory("/run/systemd/system") &&
        service_stop(folders[index].unit, deadline_ms, err) < 0)
        return error_code(err);
    if (file_make_directory(path, err) < 0)
        return error_code(err);

    if (!file_is_directory(target)) {
        if (file_remove_tree(partial, err) < 0 ||
            run(ARGV("cp", "-a", path, partial), deadline_ms, err) < 0 ||
            run(ARGV("sync", "-f", partial), deadline_ms, err) < 0 ||
            file_commit(partial, target, err) < 0)
            return error_code(err);
    }
    if (mount(target, path, NULL, MS_BIND, NULL) == 0)
        return 0;
    (void)error_errno(err, -errno, "mount %s on %s", target, path);
    return error_fix(err, "run as root, outside any mount namespace");
}

static bool is_on_array(const char *path, const char *array)
{
    struct stat folder, mounted;
    return stat(path, &folder) == 0 && stat(array, &mounted) == 0 &&
           folder.st_dev == mounted.st_dev;
}

static int check_count(const StringList *disks, DiskStrategy strategy, Error *err)
{
    if (strategy != DISKS_RAID10 || disks->count >= 4)
        return 0;
    (void)error_set(err, -EINVAL, "RAID10 needs 4 disks, and this instance has %zu", disks->count);
    return error_fix(err, "use RAID0, or a larger instance type");
}

static int set_up_array(const StringList *disks, const InstanceConfig *instance, const char *base,
                        int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *target = xasprintf("%s/0", base);
    if (check_count(disks, instance->disk_strategy, err) < 0)
        return error_code(err);
    if (!is_mounted(target)) {
        if (start_array(disks, instance->disk_strategy, deadline_ms, err) < 0)
            return error_code(err);
        AUTO_FREE char *array = array_of(disks->items[0]);
        if (format_and_mount(array ? array : ARRAY_PATH, target, deadline_ms, err) < 0)
            return error_code(err);
    }
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        if (!list_contains(&instance->disabled_mounts, folders[i].name) &&
            !is_on_array(folders[i].path, target) && move_folder(i, target, deadline_ms, err) < 0)
            return error_code(err);
    }
    return 0;
}

int disks_set_up(const InstanceConfig *instance, int64_t deadline_ms, Error *err)
{
    const char *base = instance->mount_path;
    AUTO_LIST StringList disks = {0};
    find_disks(&disks);
    if (disks.count == 0)
        return 0;
    int r = instance->disk_strategy == DISKS_MOUNT
                ? mount_each(&disks, base, deadline_ms, err)
                : set_up_array(&disks, instance, base, deadline_ms, err);
    return r < 0 ? r : 1;
}

int disks_check_fresh(DiskStrategy strategy, int64_t deadline_ms, Error *err)
{
    AUTO_LIST StringList disks = {0};
    find_disks(&disks);
    for (size_t i = 0; i < disks.count; i++) {
        Content content;
        if (probe(disks.items[i], deadline_ms, &content, err) < 0)
            return error_code(err);
        if (*content.kind) {
            (void)error_set(err, -EEXIST, "%s is not blank (%s)", disks.items[i], content.kind);
            return error_fix(err, "stop and start the instance, which empties its disks");
        }
    }
    return disks.count > 0 ? check_count(&disks, strategy, err) : 0;
}

char *disks_first_mount(const InstanceConfig *instance)
{
    AUTO_FREE char *path =
        xasprintf("%s/%d", instance->mount_path, instance->disk_strategy == DISKS_MOUNT);
    return instance->disk_strategy != DISKS_UNTOUCHED && is_mounted(path) ? path_tidy(TAKE(path))
                                                                          : NULL;
}

bool disks_hold(const char *path)
{
    AUTO_LIST StringList names = {0};
    dev_t device = file_device(path);
    /* A disk, a partition of one, or an array. */
    file_find(&names, "/sys/dev/block/%u:%u/{,../,slaves/*/}device/model", major(device),
              minor(device));
    AUTO_FREE char *name = names.count > 0 ? file_read_text(names.items[0]) : NULL;
    return name && strstr(name, "Instance Storage");
}
