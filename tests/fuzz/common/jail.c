#include "jail.h"

#include <fcntl.h>
#include <net/if.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"

static int outer_root = -1, outer_folder = -1, inner_root = -1;

static void must(bool done, const char *what)
{
    if (done)
        return;
    printf("cannot %s: %s; run the target as root\n", what, strerror(errno));
    exit(EXIT_FAILURE);
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void jail_build(void)
{
    must(unshare(CLONE_NEWNS | CLONE_NEWNET) == 0, "make namespaces");
    /* A target may have replaced mount(). */
    must(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
         "make the mounts private");
    outer_root = open_folder("/");
    outer_folder = open_folder(".");
    must(syscall(SYS_mount, "jail", "/tmp", "tmpfs", MS_NODEV | MS_NOSUID, "size=8m") == 0,
         "mount a tmpfs");
    inner_root = open_folder("/tmp");
    must(umount2("/tmp", MNT_DETACH) == 0, "detach the tmpfs");

    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    must(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0, "bring up loopback");
}

void jail_enter(void)
{
    REQUIRE(fchdir(inner_root) == 0 && chroot(".") == 0);
}

void jail_leave(void)
{
    REQUIRE(fchdir(outer_root) == 0 && chroot(".") == 0 && fchdir(outer_folder) == 0);
}

void jail_empty(void)
{
    struct stat root, jail;
    REQUIRE(stat("/", &root) == 0 && fstat(inner_root, &jail) == 0 && root.st_dev == jail.st_dev);
    AUTO_LIST StringList names = {0};
    Error err = {0};
    REQUIRE(chdir("/") == 0 && file_list_directory("/", &names, &err) == 0);
    for (size_t i = 0; i < names.count; i++)
        EXPECT(names.items[i][0] == '.' || file_remove_tree(names.items[i], &err) >= 0);
}

void jail_write(const char *path, const void *data, size_t size)
{
    Error err = {0};
    EXPECT(file_write(path, data, size, 0755, &err) >= 0);
}

/* The sanitizers call these before a report, which needs the symbolizer and a place to write. */
void __asan_on_error(void)
{
    if (outer_root >= 0)
        jail_leave();
}

void __ubsan_on_report(void);
void __ubsan_on_report(void)
{
    __asan_on_error();
}
