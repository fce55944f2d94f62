/* Reading, atomic writing, folders and locks. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Appends the file to ret. Fails with -EFBIG past limit bytes, -ENOENT if it is absent. */
int file_read(const char *path, size_t limit, Buffer *ret, Error *err);
int file_read_fd(int fd, size_t limit, Buffer *ret);
/* A small file, such as one in sysfs, trimmed; NULL if it cannot be read. The caller frees it. */
char *file_read_text(const char *path);

/*
 * Replaces the file atomically and durably, making its folders first.
 * Returns 1 if it changed, 0 if it already had this content and mode.
 */
int file_write(const char *path, const void *data, size_t size, mode_t mode, Error *err);
int file_write_text(const char *path, const char *text, mode_t mode, Error *err);
/* For a file that must not go stale: on a full disk the old one goes first, and gives its room. */
int file_write_news(const char *path, const char *text, mode_t mode, Error *err);
/* As file_write, for a symbolic link. */
int file_link(const char *path, const char *target, Error *err);
/* What a symbolic link holds, or NULL if path is none. The caller frees it. */
char *file_link_target(const char *path);
/* For streams: opens a hidden file beside path. Write and sync it, then commit or unlink it. */
int file_open_temporary(const char *path, mode_t mode, char **ret_temporary, Error *err);
int file_commit(const char *temporary, const char *path, Error *err);
/* Returns 1 if it removed the file, 0 if there was none. */
int file_remove(const char *path, Error *err);
/* These return 0 or a negative errno. */
int file_write_all(int fd, const void *data, size_t size);
int file_write_at(int fd, const void *data, size_t size, off_t offset);
/* The error for a change that has failed with that code, as "ACTION PATH: reason", with its fix. */
int file_failure(Error *err, int code, const char *action, const char *path);

bool file_exists(const char *path);
bool file_is_directory(const char *path);
/* The file system that has path, or would have it. */
dev_t file_device(const char *path);
/* Makes the folder and its parents, with mode 0755. */
int file_make_directory(const char *path, Error *err);
/* Appends the names in a folder, sorted, without "." and "..". */
int file_list_directory(const char *path, StringList *ret, Error *err);
/* Appends the paths that match a glob, which may have braces. */
void file_find(StringList *ret, const char *format, ...) PRINTF_LIKE(2, 3);
/* Removes a file or a whole tree, following no link. An absent path is no error. */
int file_remove_tree(const char *path, Error *err);

/* Takes an exclusive lock and returns the descriptor that holds it, or -ETIMEDOUT. */
int file_lock(const char *path, int64_t deadline_ms, Error *err);

/* The caller frees these. A root of NULL or "" leaves an absolute path as it is. */
char *path_parent(const char *path);
char *path_under(const char *root, const char *path);
const char *path_name(const char *path);
/* Whether path is that folder or lies below it, by their texts. */
bool path_is_within(const char *path, const char *folder);
/* Drops doubled and final slashes and the segment ".", in place. Returns path. */
char *path_tidy(char *path);
