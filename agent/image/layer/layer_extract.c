/*
 * libarchive only reads here. Its disk writer knows no whiteouts, refuses paths that containerd
 * confines, and ignores a hard link's header. A chroot is no way out either: the C library would
 * then load its character set modules from the image.
 */
#include "image/layer/layer_extract.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "image/layer/layer_file.h"
#include "image/layer/layer_path.h"
#include "image/layer/tar_screen.h"
#include "image/use_cri.h"

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_MARK ".wh..wh..opq"
/* Go's time ends here, and containerd takes what is out of range as 1970. */
#define LAST_SECOND (INT64_MAX / 1000000000)

typedef struct FolderTimes {
    char *name;
    struct timespec times[2];
} FolderTimes;

typedef struct Extraction {
    const LayerTarget *target;
    TarScreen screen;
    struct archive *archive;
    char *folder_name; /* of the last entry, while no link on the way can have changed */
    char *folder;      /* where that name leads */
    int folder_fd;     /* the same, by the kernel's word; changes go through it */
    FolderTimes *folders;
    size_t folder_count;
} Extraction;

static la_ssize_t read_source(struct archive *archive, void *context, const void **ret)
{
    const uint8_t *data = NULL;
    (void)archive;

    size_t size = tar_screen_next(context, &data);
    *ret = data;
    return (la_ssize_t)size;
}

static struct timespec bounded_time(time_t seconds, long nanoseconds)
{
    bool in_range = seconds >= 0 && seconds < LAST_SECOND;
    return in_range ? (struct timespec){seconds, nanoseconds} : (struct timespec){0};
}

static void entry_times(struct archive_entry *entry, struct timespec ret[2])
{
    ret[0] = bounded_time(archive_entry_atime(entry), archive_entry_atime_nsec(entry));
    ret[1] = bounded_time(archive_entry_mtime(entry), archive_entry_mtime_nsec(entry));
    if (ret[0].tv_sec <= ret[1].tv_sec)
        ret[0] = ret[1];
}

static int enter_folder(Extraction *extraction, const char *name)
{
    if (text_equal(extraction->folder_name, name))
        return 0;
    free(TAKE(extraction->folder_name));
    free(TAKE(extraction->folder));
    close_ref(&extraction->folder_fd);
    const LayerTarget *target = extraction->target;
    int r = layer_path_resolve(target->root, name, &extraction->folder);
    extraction->folder_fd =
        r < 0 ? r : layer_parents_open(target->parents, target->root, extraction->folder);
    if (extraction->folder_fd < 0)
        return extraction->folder_fd;
    extraction->folder_name = xstrdup(name);
    return 0;
}

/* For the calls that take no descriptor: fails unless the folder's path still leads to it. */
static int confirm_folder(const Extraction *extraction)
{
    struct stat by_path, opened;
    if (lstat(extraction->folder, &by_path) < 0 || fstat(extraction->folder_fd, &opened) < 0)
        return -errno;
    return by_path.st_dev == opened.st_dev && by_path.st_ino == opened.st_ino ? 0 : -EXDEV;
}

/* Opens the folder that name leads to. */
static int open_folder(const char *root, const char *name)
{
    AUTO_FREE char *folder = NULL;
    int r = layer_path_resolve(root, name, &folder);
    return r < 0 ? r : layer_path_open(root, folder);
}

/* Returns 1 if it has left a folder in place. */
static int clear_place(Extraction *extraction, const char *path, bool keep_folder)
{
    struct stat status;
    Error err = {0};
    /* containerd goes by whole paths, so it could not make this one. */
    if (strlen(path) >= PATH_MAX)
        return -ENAMETOOLONG;
    if (fstatat(extraction->folder_fd, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (S_ISDIR(status.st_mode) && keep_folder)
        return 1;
    if (S_ISDIR(status.st_mode))
        layer_parents_forget(extraction->target->parents, path);
    free(TAKE(extraction->folder_name));
    int r = confirm_folder(extraction);
    return r < 0 ? r : file_remove_tree(path, &err);
}

static int set_owner(struct archive_entry *entry, int folder_fd, const char *base)
{
    return fchownat(folder_fd, base, (uid_t)archive_entry_uid(entry),
                    (gid_t)archive_entry_gid(entry), AT_SYMLINK_NOFOLLOW);
}

static int add_whiteout(Extraction *extraction, struct archive_entry *entry, const char *base)
{
    const LayerTarget *target = extraction->target;
    int fd = extraction->folder_fd;
    if (text_equal(base, OPAQUE_MARK)) {
        /* In a base layer containerd also deletes the folders that had no entry. */
        if (target->is_base)
            return layer_parents_any_below(target->parents, extraction->folder) ? -ENOTSUP : 0;
        return fsetxattr(fd, "trusted.overlay.opaque", "y", 1, 0) < 0 ? -errno : 0;
    }

    const char *hidden = base + strlen(WHITEOUT_PREFIX);
    if (text_is_empty(hidden) || text_equal(hidden, ".") || text_equal(hidden, ".."))
        return -EINVAL;
    AUTO_FREE char *path = xasprintf("%s/%s", extraction->folder, hidden);
    if (target->is_base)
        return clear_place(extraction, path, false);
    if (mknodat(fd, hidden, S_IFCHR, 0) < 0 || set_owner(entry, fd, hidden) < 0)
        return -errno;
    return 0;
}

/* The target's last part is not followed: a hard link to a symbolic link is one itself. */
static int add_hard_link(const char *root, const char *target, int folder_fd, const char *link_name)
{
    const char *base = path_name(target);
    AUTO_FREE char *folder_name = xstrndup(target, (size_t)(base - target));
    if (text_equal(base, ".."))
        return -EPERM;
    AUTO_CLOSE int from_fd = open_folder(root, folder_name);
    if (from_fd < 0)
        return from_fd;
    return linkat(from_fd, base, folder_fd, link_name, 0) < 0 ? -errno : 0;
}

static int add_special(const char *root, struct archive_entry *entry, int folder_fd,
                       const char *base)
{
    mode_t type = archive_entry_filetype(entry);
    if (archive_entry_hardlink(entry))
        return add_hard_link(root, archive_entry_hardlink(entry), folder_fd, base);
    if (type == AE_IFDIR)
        return mkdirat(folder_fd, base, 0700) < 0 ? -errno : 0;
    if (type == AE_IFLNK && archive_entry_symlink(entry))
        return symlinkat(archive_entry_symlink(entry), folder_fd, base) < 0 ? -errno : 0;
    if (type == AE_IFCHR || type == AE_IFBLK || type == AE_IFIFO)
        return mknodat(folder_fd, base, type, archive_entry_rdev(entry)) < 0 ? -errno : 0;
    return -EINVAL;
}

static int set_attributes(const Extraction *extraction, struct archive_entry *entry,
                          const char *path, mode_t mode)
{
    const char *name;
    const void *value;
    size_t size;

    int r = archive_entry_xattr_reset(entry) > 0 ? confirm_folder(extraction) : 0;
    if (r < 0)
        return r;
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        /* An image must not steer overlayfs. Only files and folders can have user attributes. */
        if (text_after(name, "trusted.") ||
            (text_after(name, "user.") && !S_ISREG(mode) && !S_ISDIR(mode)))
            continue;
        if (lsetxattr(path, name, value, size, 0) < 0 && errno != ENOTSUP)
            return -errno;
    }
    return 0;
}

/* In this order, since a change of owner clears capabilities and the setuid bit. */
static int set_metadata(const Extraction *extraction, struct archive_entry *entry, const char *path)
{
    int fd = extraction->folder_fd;
    const char *base = path_name(path);
    struct stat status;
    struct timespec times[2];
    if (set_owner(entry, fd, base) < 0 || fstatat(fd, base, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    int r = set_attributes(extraction, entry, path, status.st_mode);
    if (r < 0)
        return r;
    if (!S_ISLNK(status.st_mode) && fchmodat(fd, base, archive_entry_perm(entry) & ALLPERMS, 0) < 0)
        return -errno;
    entry_times(entry, times);
    return utimensat(fd, base, times, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

static int add_node(Extraction *extraction, struct archive_entry *entry, const char *name,
                    Error *err)
{
    const LayerTarget *target = extraction->target;
    AUTO_FREE char *path = xasprintf("%s/%s", extraction->folder, path_name(name));
    mode_t type = archive_entry_hardlink(entry) ? 0 : archive_entry_filetype(entry);

    int r = clear_place(extraction, path, type == AE_IFDIR);
    if (r == 1) {
        layer_parents_describe(target->parents, path);
    } else if (r == 0 && type == AE_IFREG) {
        if (layer_file_write(extraction->archive, entry, extraction->folder_fd, name, err) < 0)
            return error_code(err);
    } else if (r == 0) {
        r = add_special(target->root, entry, extraction->folder_fd, path_name(name));
    }
    if (r >= 0)
        r = set_metadata(extraction, entry, path);
    if (r < 0)
        return layer_path_error(err, r, "create", name);

    if (type == AE_IFDIR) {
        FolderTimes *folder = ARRAY_APPEND(extraction->folders, extraction->folder_count);
        folder->name = xstrdup(name);
        entry_times(entry, folder->times);
    } else if (type != AE_IFREG) {
        free(TAKE(extraction->folder_name));
    }
    return 0;
}

static int add_entry(Extraction *extraction, struct archive_entry *entry, Error *err)
{
    const LayerTarget *target = extraction->target;
    if (!archive_entry_pathname(entry))
        return error_set(err, PULL_USE_CRI, "an entry has no name");
    AUTO_FREE char *name = layer_path_clean(archive_entry_pathname(entry));
    if (text_is_empty(name))
        return 0;
    if ((uint64_t)archive_entry_uid(entry) > UINT32_MAX ||
        (uint64_t)archive_entry_gid(entry) > UINT32_MAX)
        return error_set(err, PULL_USE_CRI, "the owner of %s is out of range", name);
    if (space_check(target->reserve, target->root, archive_entry_size(entry), err) < 0)
        return error_code(err);

    const char *base = path_name(name);
    AUTO_FREE char *folder_name = xstrndup(name, (size_t)(base - name));
    int r = enter_folder(extraction, folder_name);
    if (r < 0)
        return layer_path_error(err, r, "make the folder of", name);
    if (!text_after(base, WHITEOUT_PREFIX))
        return add_node(extraction, entry, name, err);
    r = add_whiteout(extraction, entry, base);
    return r < 0 ? layer_path_error(err, r, "apply the whiteout", name) : 0;
}

/* By now the name may be a file's, or a link's. */
static int set_times(const char *root, const FolderTimes *folder)
{
    AUTO_FREE char *path = NULL;
    int r = layer_path_resolve(root, folder->name, &path);
    if (r < 0)
        return r;
    bool is_root = text_equal(path, root);
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int fd = layer_path_open(root, is_root ? root : above);
    if (fd < 0)
        return fd;
    return utimensat(fd, is_root ? "." : path_name(path), folder->times, AT_SYMLINK_NOFOLLOW) < 0
               ? -errno
               : 0;
}

static int set_folder_times(const Extraction *extraction, Error *err)
{
    for (size_t i = 0; i < extraction->folder_count; i++) {
        const FolderTimes *folder = &extraction->folders[i];
        int r = set_times(extraction->target->root, folder);
        if (r < 0)
            return layer_path_error(err, r, "set the time of", folder->name);
    }
    return 0;
}

/* In the C locale libarchive warns of a name that is not ASCII, and hands on its exact bytes. */
static bool is_about_character_set(struct archive *archive)
{
    const char *text = archive_error_string(archive);
    return text && strstr(text, "can't be converted");
}

static void extraction_clear(Extraction *extraction)
{
    archive_read_free(extraction->archive);
    tar_screen_clear(&extraction->screen);
    free(extraction->folder_name);
    free(extraction->folder);
    close_ref(&extraction->folder_fd);
    for (size_t i = 0; i < extraction->folder_count; i++)
        free(extraction->folders[i].name);
    free(extraction->folders);
}

int layer_extract(ByteSource source, const LayerTarget *target, Error *err)
{
    AUTO(extraction_clear)
    Extraction extraction = {
        target, {.source = source}, .archive = archive_read_new(), .folder_fd = -1};
    struct archive *archive = extraction.archive;
    if (!archive)
        abort();
    archive_read_support_format_tar(archive);
    archive_read_support_format_empty(archive);

    int status = archive_read_open(archive, &extraction.screen, NULL, read_source, NULL);
    while (status == ARCHIVE_OK) {
        struct archive_entry *entry;
        status = archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_WARN && is_about_character_set(archive))
            status = ARCHIVE_OK;
        if (status == ARCHIVE_OK && add_entry(&extraction, entry, err) < 0)
            return error_code(err);
    }
    if (extraction.screen.error.code < 0)
        return (*err = extraction.screen.error).code;
    if (status != ARCHIVE_EOF)
        return error_set(err, PULL_USE_CRI, "read its tar stream: %s",
                         archive_error_string(archive));
    return set_folder_times(&extraction, err);
}
