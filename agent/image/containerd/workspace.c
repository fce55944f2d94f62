#include "image/containerd/workspace.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "image/containerd/claims.h"
#include "image/layer/layer_path.h"
#include "image/use_cri.h"

#define CLEANUP_TIMEOUT_MS MINUTE_MS
#define FEW_FILES 2000

static int failure(Error *err, const char *action, const char *path)
{
    if (layer_path_error(err, -errno, action, path) != PULL_USE_CRI)
        return error_code(err);
    return error_fix(err, "run gpuboot as root, on the machine where containerd runs");
}

/* Gives the descriptor that holds the lock, or -1 with errno set. */
static int lock_folder(const char *path, int how)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || flock(fd, how) < 0 ? -1 : take_fd(&fd);
}

/* The content goes first, as a full disk may keep containerd from dropping the lease. */
static int remove_workspace(const Store *store, const char *path, bool collect, Error *err)
{
    AUTO_LIST StringList names = {0};
    if (file_list_directory(path, &names, err) < 0)
        return err->code == -ENOENT ? 0 : error_code(err);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *layer = xasprintf("%s/%s", path, names.items[i]);
        if (file_remove_tree(layer, err) < 0)
            return error_code(err);
    }
    if (store_delete_lease(store, path_name(path), collect, err) < 0)
        return error_code(err);
    return file_remove_tree(path, err);
}

/* Gives the descriptor that holds the folder's lock, or -1 if its pull is alive. */
static int lock_if_dead(const char *snapshotter_directory, const char *path)
{
    AUTO_FREE char *inside = xasprintf("%s/.", snapshotter_directory);
    AUTO_CLOSE int all = lock_folder(inside, LOCK_EX);
    return all < 0 ? -1 : lock_folder(path, LOCK_EX | LOCK_NB);
}

int workspace_sweep(const Store *store, const char *snapshotter_directory, Error *err)
{
    AUTO_LIST StringList names = {0};
    if (file_list_directory(snapshotter_directory, &names, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", snapshotter_directory, names.items[i]);
        bool is_ours = text_after(names.items[i], STORE_LEASE_PREFIX);
        AUTO_CLOSE int lock = is_ours ? lock_if_dead(snapshotter_directory, path) : -1;
        /* Its pull may have removed it between the opening and the locking. */
        if (lock < 0 || !file_exists(path))
            continue;
        log_info("removing what an interrupted pull left in %s", path);
        if (remove_workspace(store, path, true, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* No sweep may see the new folder before it is locked. */
static int make_locked_folder(const char *snapshotter_directory, char *path)
{
    AUTO_FREE char *inside = xasprintf("%s/.", snapshotter_directory);
    AUTO_CLOSE int all = lock_folder(inside, LOCK_SH);
    return all >= 0 && mkdtemp(path) ? lock_folder(path, LOCK_EX) : -1;
}

int workspace_open(const Store *store, const char *snapshotter_directory, Workspace *ret,
                   Error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_LEASE_PREFIX "XXXXXX", snapshotter_directory);
    AUTO_CLOSE int claims = claims_open(snapshotter_directory);
    int lock = claims < 0 ? -1 : make_locked_folder(snapshotter_directory, path);
    if (lock < 0)
        return failure(err, "make a folder in", snapshotter_directory);

    *ret = (Workspace){*store, TAKE(path), lock, take_fd(&claims)};
    ret->store.lease = path_name(ret->path);
    if (store_create_lease(&ret->store, err) == 0)
        return 0;
    workspace_close(ret, true);
    return error_code(err);
}

int workspace_sync(const Workspace *workspace, Error *err)
{
    return syncfs(workspace->lock) < 0 ? failure(err, "sync", workspace->path) : 0;
}

/* A link or a device is made durable with its folder. Returns false if there are too many. */
static bool list_few_files(const char *folder, StringList *ret)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool is_whole = walk != NULL;
    for (const FTSENT *entry; is_whole && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_DP)
            list_add(ret, entry->fts_path);
        is_whole = ret->count <= FEW_FILES && entry->fts_errno == 0;
    }
    if (walk)
        fts_close(walk);
    return is_whole;
}

static int start_writing(int fd)
{
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int for_each_file(const StringList *paths, int (*sync_file)(int fd), Error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_CLOSE int fd = open(paths->items[i], O_RDONLY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
        if (fd < 0 || sync_file(fd) < 0)
            return failure(err, "sync", paths->items[i]);
    }
    return 0;
}

int workspace_sync_layer(const Workspace *workspace, const char *folder, Error *err)
{
    AUTO_LIST StringList paths = {0};
    if (!list_few_files(folder, &paths))
        return workspace_sync(workspace, err);
    list_adopt(&paths, path_parent(folder));
    /* All writes are started before any is waited for. */
    return for_each_file(&paths, start_writing, err) < 0 ? error_code(err)
                                                         : for_each_file(&paths, fsync, err);
}

void workspace_close(Workspace *workspace, bool failed)
{
    close(workspace->claims);
    Store store = {workspace->store.client, .deadline_ms = clock_now_ms() + CLEANUP_TIMEOUT_MS};
    Error err = {0};
    if (remove_workspace(&store, workspace->path, failed, &err) < 0)
        log_warning("the next pull will remove %s: %s", workspace->path, err.message);
    close(workspace->lock);
    free(TAKE(workspace->path));
}
