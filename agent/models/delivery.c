#include "models/delivery.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "state/files.h"

#define SCRATCH_PATH MODEL_POINT_DIRECTORY "/.scratch"

static bool is_same_directory(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* A mount reaches running containers with the flags that it has at first, so it gets them
 * elsewhere. */
static int mount_read_only(const char *path, const char *point, Error *err)
{
    if (file_make_directory(SCRATCH_PATH, err) < 0)
        return error_code(err);
    bool is_mounted = mount(path, SCRATCH_PATH, NULL, MS_BIND, NULL) == 0 &&
                      mount(NULL, SCRATCH_PATH, NULL, MS_PRIVATE, NULL) == 0 &&
                      mount(NULL, SCRATCH_PATH, NULL,
                            MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) == 0 &&
                      mount(SCRATCH_PATH, point, NULL, MS_BIND, NULL) == 0;
    int r = is_mounted ? 0 : file_failure(err, -errno, "mount", path);
    while (umount2(SCRATCH_PATH, MNT_DETACH) == 0)
        continue;
    return r;
}

int delivery_settle(const ModelConfig *model, const char *path, ProgressState state, Error *err)
{
    AUTO_FREE char *id = model_id(model);
    AUTO_FREE char *point = xasprintf(MODEL_POINT_DIRECTORY "/%s", id);
    AUTO_FREE char *mark = xasprintf("%s" MODEL_MARK_SUFFIX, point);
    bool is_present = state == PROGRESS_PRESENT;
    bool lets_start = is_present || model->policy == POLICY_BACKGROUND ||
                      (model->policy == POLICY_WAIT && state == PROGRESS_FAILED);
    if (file_make_directory(point, err) < 0 || (!lets_start && file_remove(mark, err) < 0))
        return error_code(err);
    if (!is_present || !is_same_directory(path, point)) {
        (void)umount2(point, MNT_DETACH);
        if (is_present && mount_read_only(path, point, err) < 0)
            return error_code(err);
    }
    if (lets_start && mknod(mark, S_IFCHR | 0666, makedev(1, 3)) < 0 && errno != EEXIST)
        return file_failure(err, -errno, "create", mark);
    /* A runtime may give the container's /dev/null this mode. */
    return lets_start && chmod(mark, 0666) < 0 ? file_failure(err, -errno, "set the mode of", mark)
                                               : 0;
}
