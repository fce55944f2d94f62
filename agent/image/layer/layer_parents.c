#include "image/layer/layer_parents.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "image/layer/layer_path.h"

struct ImplicitParent {
    char *path;
    const ImplicitParent *above; /* if that one too had no entry when this one was made */
    struct stat status;          /* what it would have had before any entry of its own */
    bool described;
    bool removed;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const ImplicitParent *)a)->path, ((const ImplicitParent *)b)->path);
}

static ImplicitParent *find(const LayerParents *parents, const char *path)
{
    ImplicitParent key = {.path = (char *)path};
    ImplicitParent **found = tfind(&key, &parents->by_path, compare_paths);
    return found ? *found : NULL;
}

int layer_parents_open(LayerParents *parents, const char *root, const char *path)
{
    int fd = layer_path_open(root, path);
    if (fd != -ENOENT)
        return fd;

    AUTO_FREE char *above_path = path_parent(path);
    AUTO_CLOSE int above_fd = layer_parents_open(parents, root, above_path);
    if (above_fd < 0)
        return above_fd;
    const char *name = path_name(path);
    struct stat status;
    /* The chmod drops a setgid bit that came from the folder above. That folder's group stays. */
    if (mkdirat(above_fd, name, 0755) < 0 || fchmodat(above_fd, name, 0755, 0) < 0 ||
        fstatat(above_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;

    const ImplicitParent *above = find(parents, above_path);
    ImplicitParent *made = xmalloc(sizeof(*made));
    *made = (ImplicitParent){xstrdup(path), above && !above->described ? above : NULL,
                             .status = status};
    *ARRAY_APPEND(parents->items, parents->count) = made;
    return tsearch(made, &parents->by_path, compare_paths) ? layer_path_open(root, path) : -ENOMEM;
}

void layer_parents_describe(LayerParents *parents, const char *path)
{
    ImplicitParent *parent = find(parents, path);
    if (parent)
        parent->described = true;
}

void layer_parents_forget(LayerParents *parents, const char *path)
{
    for (size_t i = 0; i < parents->count; i++) {
        ImplicitParent *parent = parents->items[i];
        const char *rest = text_after(parent->path, path);
        if (!parent->removed && rest && (*rest == '\0' || *rest == '/')) {
            parent->removed = true;
            (void)tdelete(parent, &parents->by_path, compare_paths);
        }
    }
}

bool layer_parents_any_below(const LayerParents *parents, const char *path)
{
    for (size_t i = 0; i < parents->count; i++) {
        const ImplicitParent *parent = parents->items[i];
        const char *rest = text_after(parent->path, path);
        if (!parent->removed && !parent->described && rest && *rest == '/')
            return true;
    }
    return false;
}

/* ret stays NULL if the nearest layer that has the name has no folder there. */
static int find_lower(const StringList *lower, const char *name, char **ret, struct stat *status)
{
    for (size_t i = 0; i < lower->count; i++) {
        AUTO_FREE char *path = NULL;
        int r = layer_path_resolve(lower->items[i], name, &path);
        if (r < 0)
            return r;
        if (lstat(path, status) == 0) {
            *ret = S_ISDIR(status->st_mode) ? TAKE(path) : NULL;
            return 0;
        }
    }
    return 0;
}

static int copy_attributes(const char *from, int to_fd)
{
    AUTO_FREE char *names = xmalloc(XATTR_LIST_MAX);
    AUTO_FREE char *value = xmalloc(XATTR_SIZE_MAX);
    ssize_t names_size = llistxattr(from, names, XATTR_LIST_MAX);
    if (names_size < 0)
        return errno == ENOTSUP ? 0 : -errno;

    for (const char *name = names; name < names + names_size; name += strlen(name) + 1) {
        if (text_after(name, "trusted."))
            continue;
        /* An ACL would have shaped the files that are in the folder by now. */
        if (text_after(name, "system.posix_acl"))
            return -ENOTSUP;
        ssize_t size = lgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (size < 0 || (fsetxattr(to_fd, name, value, (size_t)size, XATTR_CREATE) < 0 &&
                         errno != EEXIST && errno != ENOTSUP))
            return -errno;
    }
    return 0;
}

/* Making a file in a folder renews its time. One that was only marked opaque has none. */
static int copy_times_if_empty(int fd, const char *path, const struct stat *from)
{
    AUTO_LIST StringList names = {0};
    Error err = {0};
    if (file_list_directory(path, &names, &err) < 0)
        return error_code(&err);
    const struct timespec times[] = {from->st_atim, from->st_mtim};
    return names.count == 0 && futimens(fd, times) < 0 ? -errno : 0;
}

static int repair(ImplicitParent *parent, const char *root, const char *name,
                  const StringList *lower)
{
    AUTO_CLOSE int fd = layer_path_open(root, parent->path);
    AUTO_FREE char *model = NULL;
    struct stat *status = &parent->status;
    struct stat model_status;
    int r = fd < 0 ? fd : find_lower(lower, name, &model, &model_status);
    if (r < 0)
        return r;

    if (model)
        *status = model_status;
    else if (parent->above && (parent->above->status.st_mode & S_ISGID))
        status->st_gid = parent->above->status.st_gid;
    if (!parent->described) {
        if (fchown(fd, status->st_uid, status->st_gid) < 0 ||
            fchmod(fd, status->st_mode & ALLPERMS) < 0)
            return -errno;
        r = model ? copy_times_if_empty(fd, parent->path, status) : 0;
    }
    return r == 0 && model ? copy_attributes(model, fd) : r;
}

int layer_parents_repair(LayerParents *parents, const char *root, const StringList *lower,
                         Error *err)
{
    for (size_t i = 0; i < parents->count && lower->count > 0; i++) {
        ImplicitParent *parent = parents->items[i];
        const char *name = parent->path + strlen(root);
        int r = parent->removed ? 0 : repair(parent, root, name, lower);
        if (r < 0)
            return layer_path_error(err, r, "copy from a lower layer the attributes of", name);
    }
    return 0;
}

static void keep_item(void *item)
{
    (void)item;
}

void layer_parents_clear(LayerParents *parents)
{
    tdestroy(parents->by_path, keep_item);
    for (size_t i = 0; i < parents->count; i++) {
        free(parents->items[i]->path);
        free(parents->items[i]);
    }
    free(parents->items);
    *parents = (LayerParents){0};
}
