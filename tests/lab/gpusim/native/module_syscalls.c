/*
 * Preloaded into the real kmod. Its two requests of the kernel go to guest/kernel.py instead, so
 * that modprobe.d, aliases, dependencies and messages stay kmod's own.
 */
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

long init_module(const void *image, unsigned long size, const char *parameters);
long delete_module(const char *name, unsigned flags);

/* The helper's exit status is the errno. */
static long ask_kernel(const char *request, const char *module, const char *parameters)
{
    const char *argv[] = {"/opt/gpusim/run", "kernel", request, module, parameters, NULL};
    char *no_environment[] = {NULL};
    pid_t pid;
    int status;

    errno = posix_spawn(&pid, argv[0], NULL, NULL, (char **)argv, no_environment);
    if (errno || waitpid(pid, &status, 0) < 0)
        return -1;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno ? -1 : 0;
}

static long load(int fd, const char *parameters)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    return ask_kernel("load", path, parameters);
}

/* kmod calls this for a module that it has decompressed. */
long init_module(const void *image, unsigned long size, const char *parameters)
{
    int fd = memfd_create("module", MFD_CLOEXEC);

    return write(fd, image, size) < 0 ? -1 : load(fd, parameters);
}

long delete_module(const char *name, unsigned flags)
{
    (void)flags;
    return ask_kernel("unload", name, NULL);
}

/* finit_module has no wrapper in glibc, and is the only call that kmod makes this way. */
long syscall(long number, ...)
{
    va_list arguments;

    if (number != SYS_finit_module) {
        errno = ENOSYS;
        return -1;
    }
    va_start(arguments, number);
    int fd = va_arg(arguments, int);
    const char *parameters = va_arg(arguments, const char *);
    va_end(arguments);
    return load(fd, parameters);
}
