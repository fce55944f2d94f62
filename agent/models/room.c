#include "models/room.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/thread.h"
#include "image/settings.h"
#include "state/progress.h"
#include "types/paths.h"

#define ALLOCATED_FROM (1 << 20)
#define DISK_BLOCK_SIZE 4096

static bool counts_for_eviction(const char *path, const Config *config)
{
    const char *root = config ? config_kubelet_flag(config, "root-dir") : NULL;
    dev_t device = file_device(path);
    return (config || file_exists(KUBELET_CONFIG_PATH)) &&
           (device == file_device(root ? root : "/var/lib/kubelet") ||
            device == file_device("/var/lib/containerd"));
}

static int check(const Staging *staging, Room needed, const Config *config, Error *err)
{
    SpaceReserve reserve = {0};
    struct statvfs volume;
    if (statvfs(staging->files, &volume) < 0)
        return file_failure(err, -errno, "measure the free space of", staging->files);
    if (counts_for_eviction(staging->files, config))
        settings_read_reserve(config, &reserve);
    Room room = space_measure(&reserve, staging->files);
    if (needed.bytes <= room.bytes && (volume.f_files == 0 || needed.inodes <= room.inodes))
        return 0;

    int64_t free_bytes = (int64_t)(volume.f_bavail * volume.f_frsize);
    AUTO_FREE char *needed_text = progress_size_text(needed.bytes);
    AUTO_FREE char *free_text = progress_size_text(free_bytes);
    AUTO_FREE char *room_text = progress_size_text(room.bytes);
    AUTO_FREE char *less =
        xasprintf(", of which it may take %s before the kubelet would evict pods", room_text);
    if (needed.bytes <= room.bytes)
        (void)error_set(err, -ENOSPC, "it does not fit: the volume of %s is short of inodes",
                        staging->path);
    else
        (void)error_set(err, -ENOSPC,
                        "it does not fit: it needs %s more, and the volume of %s has %s free%s",
                        needed_text, staging->path, free_text,
                        reserve.bytes.percent + reserve.bytes.amount > 0 ? less : "");
    return error_fix(err, "use a larger volume%s, or leave files out with exclude",
                     config ? " or the local disks (instance.localStorage)" : "");
}

int room_take(const Staging *staging, const Listing *listing, const Config *config, Error *err)
{
    static pthread_mutex_t one_model_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    const ModelFile *end = listing->files + listing->count;
    Room needed = {0};
    for (const ModelFile *file = listing->files; file < end; file++) {
        needed.bytes +=
            file->is_finished ? 0 : (file->size + DISK_BLOCK_SIZE - 1) & -DISK_BLOCK_SIZE;
        needed.inodes += !file->is_finished;
    }
    HOLD(&one_model_at_a_time);
    if (check(staging, needed, config, err) < 0)
        return error_code(err);
    for (const ModelFile *file = listing->files; file < end; file++) {
        if (file->is_finished || file->size < ALLOCATED_FROM)
            continue;
        AUTO_CLOSE int fd = staging_open_file(staging, file, err);
        if (fd < 0)
            return fd;
        if (fallocate(fd, 0, 0, file->size) < 0 && errno != EOPNOTSUPP)
            return file_failure(err, -errno, "make room in", staging->files);
    }
    return 0;
}
