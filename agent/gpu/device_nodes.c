#include "gpu/device_nodes.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"

#define MIG_MINORS_PATH "/proc/driver/nvidia-caps/mig-minors"
#define TABLE_SIZE_LIMIT ((size_t)1 << 20)
#define CONTROL_MINOR 255

/* In a table with two columns, the number beside the name; or -1. */
static long find_number(const char *path, const char *name)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_LIST StringList lines = {0};
    Error ignored = {0};
    (void)file_read(path, TABLE_SIZE_LIMIT, &text, &ignored);
    list_split(&lines, buffer_text(&text), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList fields = {0};
        list_split(&fields, lines.items[i], " ");
        if (fields.count == 2 && list_contains(&fields, name))
            return strtol(fields.items[text_equal(fields.items[0], name)], NULL, 10);
    }
    return -1;
}

static int make_node(const char *path, const char *driver, long minor, mode_t mode, Error *err)
{
    long major = find_number("/proc/devices", driver);
    if (major < 0 && text_equal(driver, "nvidia"))
        major = find_number("/proc/devices", "nvidia-frontend");
    if (major < 0 || minor < 0) {
        (void)error_set(err, -ENODEV, "the kernel has no device number for %s", path);
        return error_fix(err, "see the NVRM lines in dmesg");
    }
    dev_t number = makedev((unsigned)major, (unsigned)minor);
    AUTO_FREE char *folder = path_parent(path);
    struct stat status;
    if (stat(path, &status) < 0 || status.st_rdev != number) {
        if (file_make_directory(folder, err) < 0 || file_remove(path, err) < 0)
            return error_code(err);
        if ((mknod(path, S_IFCHR | mode, number) < 0 && errno != EEXIST) || chmod(path, mode) < 0) {
            (void)error_errno(err, -errno, "make %s", path);
            return error_fix(err, "run as root");
        }
    }
    /* Without this link, systemd takes the device from running containers at a daemon-reload. */
    AUTO_FREE char *link = xasprintf("/dev/char/%ld:%ld", major, minor);
    AUTO_FREE char *target = xasprintf("../%s", text_after(path, "/dev/"));
    return file_exists(link) || file_link(link, target, err) >= 0 ? 0 : error_code(err);
}

int device_nodes_make(size_t gpu_count, Error *err)
{
    if (make_node("/dev/nvidiactl", "nvidia", CONTROL_MINOR, 0666, err) < 0 ||
        make_node("/dev/nvidia-uvm", "nvidia-uvm", 0, 0666, err) < 0 ||
        make_node("/dev/nvidia-uvm-tools", "nvidia-uvm", 1, 0666, err) < 0 ||
        (file_is_directory("/sys/module/nvidia_modeset") &&
         make_node("/dev/nvidia-modeset", "nvidia", CONTROL_MINOR - 1, 0666, err) < 0))
        return error_code(err);
    for (size_t minor = 0; minor < gpu_count; minor++) {
        AUTO_FREE char *path = xasprintf("/dev/nvidia%zu", minor);
        if (make_node(path, "nvidia", (long)minor, 0666, err) < 0)
            return error_code(err);
    }
    return 0;
}

int device_nodes_make_for_mig(int gpu_minor, int gpu_instance, int compute_instance,
                              StringList *ret, Error *err)
{
    AUTO_LIST StringList names = {0};
    list_printf(&names, "gpu%d/gi%d/access", gpu_minor, gpu_instance);
    list_printf(&names, "gpu%d/gi%d/ci%d/access", gpu_minor, gpu_instance, compute_instance);
    for (size_t i = 0; i < names.count; i++) {
        long minor = find_number(MIG_MINORS_PATH, names.items[i]);
        list_printf(ret, "/dev/nvidia-caps/nvidia-cap%ld", minor);
        if (make_node(ret->items[ret->count - 1], "nvidia-caps", minor, 0444, err) < 0)
            return error_code(err);
    }
    return 0;
}
