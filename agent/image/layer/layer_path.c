#include "image/layer/layer_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "image/space.h"
#include "image/use_cri.h"

#define LINK_LIMIT 255

static void cut_to(Buffer *path, size_t size)
{
    path->size = size;
    path->data[size] = '\0';
}

/* Moves one part from *rest to path, which keeps root_size bytes. Says if path grew. */
static bool walk(Buffer *path, size_t root_size, const char **rest)
{
    const char *part = *rest;
    size_t length = strcspn(part, "/");
    *rest += length + strspn(part + length, "/");

    if (length == 2 && part[0] == '.' && part[1] == '.') {
        if (path->size > root_size)
            cut_to(path, (size_t)(strrchr(path->data, '/') - path->data));
        return false;
    }
    if (length == 0 || (length == 1 && part[0] == '.'))
        return false;
    buffer_add_char(path, '/');
    buffer_append(path, part, length);
    return true;
}

char *layer_path_clean(const char *name)
{
    Buffer path = {0};
    while (*name)
        (void)walk(&path, 0, &name);
    return buffer_take(&path);
}

int layer_path_resolve(const char *root, const char *path, char **ret)
{
    AUTO_BUFFER Buffer resolved = {0};
    AUTO_FREE char *expanded = NULL;
    size_t root_size = strlen(root);
    int links = 0;

    buffer_add(&resolved, root);
    while (*path) {
        size_t parent_size = resolved.size;
        if (!walk(&resolved, root_size, &path))
            continue;

        char target[PATH_MAX];
        ssize_t size = readlink(resolved.data, target, sizeof(target));
        if (size < 0 && errno != EINVAL && errno != ENOENT)
            return -errno;
        if (size <= 0)
            continue;
        if (++links > LINK_LIMIT)
            return -ELOOP;
        cut_to(&resolved, target[0] == '/' ? root_size : parent_size);
        char *joined = xasprintf("%.*s/%s", (int)size, target, path);
        free(expanded);
        path = expanded = joined;
    }
    *ret = buffer_take(&resolved);
    return 0;
}

int layer_path_open(const char *root, const char *folder)
{
    const char *inside = text_after(folder, root);
    if (!inside || (*inside && *inside != '/'))
        return -EXDEV;
    AUTO_CLOSE int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return -errno;
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, root_fd, *inside ? inside : "/", &how, sizeof(how));
    /* Linux has it since 5.6. An emulator or a seccomp filter may not, which leaves one fence. */
    if (fd < 0 && errno == ENOSYS)
        fd = open(folder, (int)how.flags);
    return fd < 0 ? -errno : fd;
}

int layer_path_error(Error *err, int code, const char *action, const char *path)
{
    (void)error_errno(err, code, "%s %s", action, path);
    if (code == -ENOSPC || code == -EDQUOT) {
        err->code = -ENOSPC;
        return error_fix(err, SPACE_FIX);
    }
    if (code == -EIO || code == -EROFS) {
        err->code = -EIO;
        return error_fix(err, "see what 'dmesg' says of containerd's volume");
    }
    err->code = PULL_USE_CRI;
    return error_code(err);
}
