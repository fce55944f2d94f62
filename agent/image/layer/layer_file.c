#include "image/layer/layer_file.h"

#include <fcntl.h>

#include "base/file.h"
#include "image/layer/layer_path.h"
#include "image/use_cri.h"

/* Smaller files are left to the next syncfs, which merges them into fewer requests. */
#define LARGE_FILE_SIZE ((off_t)256 << 10)
#define WINDOW_SIZE ((off_t)4 << 20)
#define WINDOWS_IN_FLIGHT 8

/*
 * Left alone, the kernel would start to write only when the pull is over. Waiting for older windows
 * keeps the disk's queue short, so that the kubelet's and containerd's own syncs get through.
 */
static int write_back(int fd, off_t *started, off_t written)
{
    for (; *started + WINDOW_SIZE <= written; *started += WINDOW_SIZE) {
        off_t oldest = *started - WINDOWS_IN_FLIGHT * WINDOW_SIZE;
        if (sync_file_range(fd, *started, WINDOW_SIZE, SYNC_FILE_RANGE_WRITE) < 0 ||
            (oldest >= 0 &&
             sync_file_range(fd, oldest, WINDOW_SIZE, SYNC_FILE_RANGE_WAIT_BEFORE) < 0))
            return -errno;
    }
    return 0;
}

int layer_file_write(struct archive *archive, struct archive_entry *entry, int folder_fd,
                     const char *name, Error *err)
{
    AUTO_CLOSE int fd =
        openat(folder_fd, path_name(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return layer_path_error(err, -errno, "create", name);

    /* With several layers writing at once, this keeps each file in one piece. */
    off_t size = archive_entry_size(entry);
    if (size >= LARGE_FILE_SIZE && fallocate(fd, 0, 0, size) < 0 && errno != EOPNOTSUPP)
        return layer_path_error(err, -errno, "make room for", name);

    off_t written = 0, started = 0;
    for (;;) {
        const void *data;
        size_t length;
        la_int64_t offset;
        int status = archive_read_data_block(archive, &data, &length, &offset);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK)
            return error_set(err, PULL_USE_CRI, "read %s: %s", name, archive_error_string(archive));

        bool after_hole = offset != written;
        int r = after_hole && lseek(fd, offset, SEEK_SET) < 0 ? -errno
                                                              : file_write_all(fd, data, length);
        written = offset + (off_t)length;
        if (r == 0)
            r = write_back(fd, &started, written);
        if (r < 0)
            return layer_path_error(err, r, "write", name);
    }
    if ((archive_entry_sparse_count(entry) > 0 && ftruncate(fd, size) < 0) ||
        (size >= LARGE_FILE_SIZE && sync_file_range(fd, started, 0, SYNC_FILE_RANGE_WRITE) < 0))
        return layer_path_error(err, -errno, "write", name);
    return 0;
}
