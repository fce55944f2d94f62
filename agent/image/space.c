#include "image/space.h"

#include <math.h>
#include <sys/statvfs.h>

#include "state/progress.h"

/* Beyond the threshold, for what the first pods write: 1% of the volume, up to this. */
#define MARGIN_LIMIT 1e9
/* More room is a twentieth more. */
#define GROWTH_DIVISOR 20

static double unit_of(const char *suffix)
{
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};
    for (size_t i = 0; i < ARRAY_SIZE(decimal); i++) {
        if (text_equal(suffix, decimal[i]))
            return pow(1000, (double)i);
        if (text_equal(suffix, binary[i]))
            return pow(1024, (double)i);
    }
    return 0;
}

void space_reserve_raise(SpaceReserve *reserve, const char *signal, const char *threshold)
{
    const char *resource = text_after(signal, "nodefs.");
    if (!resource)
        resource = text_after(signal, "imagefs.");
    Threshold *kept = text_equal(resource, "available")    ? &reserve->bytes
                      : text_equal(resource, "inodesFree") ? &reserve->inodes
                                                           : NULL;
    if (!kept || !threshold)
        return;

    char *suffix = NULL;
    double number = strtod(threshold, &suffix);
    if (!text_equal(suffix, "%"))
        kept->amount = fmax(kept->amount, fmin(1e18, fmax(0, number * unit_of(suffix))));
    else if (number < 100) /* The kubelet reads 100% as "never". */
        kept->percent = fmax(kept->percent, number);
}

void space_reserve_raise_by_flag(SpaceReserve *reserve, const char *flag)
{
    AUTO_LIST StringList rules = {0};
    list_split(&rules, flag ? flag : "", ", ");
    for (size_t i = 0; i < rules.count; i++) {
        char *threshold = rules.items[i];
        const char *signal = strsep(&threshold, "<");
        space_reserve_raise(reserve, signal, threshold);
    }
}

static double kept_of(Threshold threshold, double capacity)
{
    return fmax(threshold.amount, capacity * threshold.percent / 100);
}

static double kept_bytes(const SpaceReserve *reserve, const struct statvfs *volume)
{
    double capacity = (double)volume->f_blocks * (double)volume->f_frsize;
    double kept = kept_of(reserve->bytes, capacity);
    return kept > 0 ? kept + fmin(capacity / 100, MARGIN_LIMIT) : 0;
}

Room space_measure(const SpaceReserve *reserve, const char *path)
{
    struct statvfs volume;
    if (statvfs(path, &volume) < 0)
        return (Room){0};
    double available = (double)volume.f_bavail * (double)volume.f_frsize;
    double inodes = (double)volume.f_favail - kept_of(reserve->inodes, (double)volume.f_files);
    return (Room){(int64_t)fmax(0, available - kept_bytes(reserve, &volume)),
                  (int64_t)fmax(0, inodes)};
}

bool space_has_grown(Room before, Room now)
{
    return now.bytes > before.bytes + before.bytes / GROWTH_DIVISOR ||
           now.inodes > before.inodes + before.inodes / GROWTH_DIVISOR;
}

int space_check(const SpaceReserve *reserve, const char *path, int64_t size, Error *err)
{
    struct statvfs volume;
    if (statvfs(path, &volume) < 0) {
        (void)error_errno(err, -errno, "measure the free space of %s", path);
        err->code = -EIO;
        return error_fix(err, "run gpuboot as root, on the machine where containerd runs");
    }
    if (volume.f_files > 0 &&
        (double)volume.f_favail <= kept_of(reserve->inodes, (double)volume.f_files)) {
        (void)error_set(err, -ENOSPC, "it does not fit: containerd's volume is short of inodes");
        return error_fix(err, SPACE_FIX);
    }

    double available = (double)volume.f_bavail * (double)volume.f_frsize;
    double kept = kept_bytes(reserve, &volume);
    if (available - kept >= (double)size)
        return 0;

    AUTO_FREE char *needed_text = progress_size_text(size);
    AUTO_FREE char *available_text = progress_size_text((int64_t)available);
    AUTO_FREE char *kept_text = progress_size_text((int64_t)kept);
    (void)error_set(err, -ENOSPC,
                    "it does not fit: it needs at least %s more, containerd's volume has %s free, "
                    "and %s must stay free or the kubelet would evict pods",
                    needed_text, available_text, kept_text);
    return error_fix(err, SPACE_FIX);
}
