#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"

#define SMALL_FILE_LIMIT ((size_t)1 << 20)
#define LOCK_POLL_MS 20

int file_read_fd(int fd, size_t limit, Buffer *ret)
{
    char chunk[16384];
    size_t total = 0;

    buffer_add(ret, "");
    for (;;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        if (size <= 0)
            return size < 0 ? -errno : 0;
        total += (size_t)size;
        if (total > limit)
            return -EFBIG;
        buffer_append(ret, chunk, (size_t)size);
    }
}

int file_read(const char *path, size_t limit, Buffer *ret, Error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    int r = fd < 0 ? -errno : file_read_fd(fd, limit, ret);

    if (r == -EFBIG)
        return error_set(err, r, "%s is larger than the limit of %zu bytes", path, limit);
    return r < 0 ? error_errno(err, r, "read %s", path) : 0;
}

char *file_read_text(const char *path)
{
    AUTO_BUFFER Buffer content = {0};
    Error ignored;

    if (file_read(path, SMALL_FILE_LIMIT, &content, &ignored) < 0)
        return NULL;
    return text_trim(buffer_take(&content));
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (const char *rest = data; size > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, rest, size));
        if (written < 0)
            return -errno;
        rest += written;
        size -= (size_t)written;
    }
    return 0;
}

int file_write_at(int fd, const void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)data + done, size - done, offset + (off_t)done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

int file_failure(Error *err, int code, const char *action, const char *path)
{
    (void)error_errno(err, code, "%s %s", action, path);
    if (code == -ENOSPC || code == -EDQUOT)
        return error_fix(err, "free some space or use a larger volume");
    if (code == -EACCES || code == -EPERM)
        return error_fix(err, "run as root, or choose a folder that you may write to");
    return error_fix(err, "check that its folder is a folder, on a writable file system");
}

static bool file_matches(const char *path, const void *data, size_t size, mode_t mode)
{
    AUTO_BUFFER Buffer content = {0};
    struct stat status;
    Error ignored;

    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_mode & ALLPERMS) == mode && (size_t)status.st_size == size &&
           file_read(path, size, &content, &ignored) == 0 && content.size == size &&
           (size == 0 || memcmp(content.data, data, size) == 0);
}

int file_commit(const char *temporary, const char *path, Error *err)
{
    if (rename(temporary, path) < 0) {
        int r = file_failure(err, -errno, "replace", path);
        (void)unlink(temporary);
        return r;
    }

    /* The rename survives a power cut only once the folder is synced. */
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || (fsync(fd) < 0 && errno != EINVAL))
        return file_failure(err, -errno, "sync", parent);
    return 1;
}

int file_open_temporary(const char *path, mode_t mode, char **ret_temporary, Error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    if (file_make_directory(parent, err) < 0)
        return error_code(err);

    /* A dot name with no suffix keeps scanners of drop-in folders off the partial file. */
    AUTO_FREE char *temporary = xasprintf("%s/.gpuboot-XXXXXX", parent);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return file_failure(err, -errno, "create a file in", parent);
    if (fchmod(fd, mode) < 0) {
        int r = file_failure(err, -errno, "set the mode of", path);
        (void)unlink(temporary);
        return r;
    }
    *ret_temporary = TAKE(temporary);
    return take_fd(&fd);
}

int file_write(const char *path, const void *data, size_t size, mode_t mode, Error *err)
{
    if (file_matches(path, data, size, mode))
        return 0;

    AUTO_FREE char *temporary = NULL;
    AUTO_CLOSE int fd = file_open_temporary(path, mode, &temporary, err);
    if (fd < 0)
        return fd;

    int r = file_write_all(fd, data, size);
    if (r == 0 && fsync(fd) < 0)
        r = -errno;
    if (r < 0) {
        (void)unlink(temporary);
        return file_failure(err, r, "write", path);
    }
    return file_commit(temporary, path, err);
}

int file_write_text(const char *path, const char *text, mode_t mode, Error *err)
{
    return file_write(path, text, strlen(text), mode, err);
}

int file_write_news(const char *path, const char *text, mode_t mode, Error *err)
{
    int r = file_write_text(path, text, mode, err);
    return r == -ENOSPC && unlink(path) == 0 ? file_write_text(path, text, mode, err) : r;
}

char *file_link_target(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof(target));
    return length < 0 ? NULL : xstrndup(target, (size_t)length);
}

int file_link(const char *path, const char *target, Error *err)
{
    AUTO_FREE char *present = file_link_target(path);
    if (text_equal(present, target))
        return 0;

    AUTO_FREE char *parent = path_parent(path);
    if (file_make_directory(parent, err) < 0)
        return error_code(err);

    AUTO_FREE char *temporary = xasprintf("%s/.gpuboot-link-%d", parent, gettid());
    (void)unlink(temporary);
    if (symlink(target, temporary) < 0)
        return file_failure(err, -errno, "link", path);
    return file_commit(temporary, path, err);
}

int file_remove(const char *path, Error *err)
{
    if (unlink(path) == 0)
        return 1;
    return errno == ENOENT || errno == ENOTDIR ? 0 : file_failure(err, -errno, "remove", path);
}

void file_find(StringList *ret, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *pattern = xvasprintf(format, args);
    va_end(args);
    glob_t found = {0};
    (void)glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        list_add(ret, found.gl_pathv[i]);
    globfree(&found);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

dev_t file_device(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return status.st_dev;
    AUTO_FREE char *parent = path_parent(path);
    return text_equal(parent, path) ? 0 : file_device(parent);
}

int file_make_directory(const char *path, Error *err)
{
    if (file_is_directory(path))
        return 0;

    AUTO_FREE char *parent = path_parent(path);
    if (!text_equal(parent, path) && file_make_directory(parent, err) < 0)
        return error_code(err);
    int r = mkdir(path, 0755) < 0 ? -errno : 0;
    if (r < 0 && !file_is_directory(path))
        return file_failure(err, r, "make the folder", path);
    return 0;
}

int file_list_directory(const char *path, StringList *ret, Error *err)
{
    DIR *directory = opendir(path);
    if (!directory)
        return error_errno(err, -errno, "list %s", path);

    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            list_add(ret, entry->d_name);
    }
    closedir(directory);
    list_sort(ret);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int file_remove_tree(const char *path, Error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return file_failure(err, -errno, "remove", path);
    return 0;
}

int file_lock(const char *path, int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    if (file_make_directory(parent, err) < 0)
        return error_code(err);

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return file_failure(err, -errno, "open", path);

    /* flock has no timeout and its release raises no event, so a bounded wait must poll. */
    while (flock(fd, LOCK_EX | (deadline_ms == NO_DEADLINE ? 0 : LOCK_NB)) < 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return file_failure(err, -errno, "lock", path);
        if (clock_left_ms(deadline_ms) == 0)
            return error_set(err, -ETIMEDOUT, "another process holds %s", path);
        clock_sleep_ms(LOCK_POLL_MS);
    }
    return take_fd(&fd);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

char *path_under(const char *root, const char *path)
{
    if (text_is_empty(root))
        return xstrdup(path);
    return xasprintf("%s%s%s", root, text_ends_with(root, "/") ? "" : "/",
                     path + strspn(path, "/"));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    return rest && (!*rest || *rest == '/' || text_ends_with(folder, "/"));
}

char *path_tidy(char *path)
{
    char *end = path + (*path == '/'), *start = end;
    for (const char *rest = end; *(rest += strspn(rest, "/"));) {
        size_t length = strcspn(rest, "/");
        if (length != 1 || *rest != '.') {
            if (end > start)
                *end++ = '/';
            memmove(end, rest, length);
            end += length;
        }
        rest += length;
    }
    *end = '\0';
    return path;
}
