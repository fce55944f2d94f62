/* Paths inside a layer's folder, which no name and no link may leave. */
#pragma once

#include "base/error.h"

/* Drops ".", ".." and extra slashes: "a/../../b/" gives "/b", and the root gives "". */
char *layer_path_clean(const char *name);
/*
 * Follows the links in path as if root were "/". ret gets root and a clean path, of which no part
 * is a link; its end need not exist. The caller frees it. Returns 0 or a negative errno.
 */
int layer_path_resolve(const char *root, const char *path, char **ret);
/*
 * The second fence: opens a folder that layer_path_resolve gave, and has the kernel refuse any link
 * and any way out of root. Returns a descriptor to make the changes through, or a negative errno.
 */
int layer_path_open(const char *root, const char *folder);

/*
 * The error for a system call that failed on path. It is -ENOSPC or -EIO if the disk is at fault,
 * and else PULL_USE_CRI, since only containerd can say what it makes of such a layer.
 */
int layer_path_error(Error *err, int code, const char *action, const char *path);
