/* Keeps a pull short of the point at which the kubelet evicts pods for lack of disk. */
#pragma once

#include "format/json.h"
#include "state/image_misfit.h"

/* The larger of the two counts. */
typedef struct Threshold {
    double percent;
    double amount;
} Threshold;

typedef struct SpaceReserve {
    Threshold bytes;
    Threshold inodes;
} SpaceReserve;

/* Raises the reserve to a signal's threshold, such as "nodefs.available" and "10%" or "5Gi". */
void space_reserve_raise(SpaceReserve *reserve, const char *signal, const char *threshold);
/* The same for a flag's value, such as "nodefs.available<10%,memory.available<1Gi", or NULL. */
void space_reserve_raise_by_flag(SpaceReserve *reserve, const char *flag);

/* What the file system of path has beyond the reserve. None if it cannot be measured. */
Room space_measure(const SpaceReserve *reserve, const char *path);
/* Whether there is so much more than before that it is no mere coming and going of logs. */
bool space_has_grown(Room before, Room now);

/* Fails with -ENOSPC unless the file system of path has size bytes to spare. */
int space_check(const SpaceReserve *reserve, const char *path, int64_t size, Error *err);
#define SPACE_FIX "give the node a larger volume, or pull fewer or smaller images"
