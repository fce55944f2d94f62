/* Unpacks a tar stream into an overlayfs layer, entry for entry as containerd does. */
#pragma once

#include "image/layer/decoder.h"
#include "image/layer/layer_parents.h"
#include "image/space.h"

typedef struct LayerTarget {
    const char *root; /* an empty folder that nobody else writes to */
    bool is_base;     /* with no layer below, a whiteout removes and leaves no mark */
    const SpaceReserve *reserve;
    LayerParents *parents;
} LayerTarget;

/*
 * Stops at the archive's end mark, which may be before the source's end. Fails with -ENOSPC, -EIO,
 * or PULL_USE_CRI for a layer that it cannot unpack exactly.
 */
int layer_extract(ByteSource source, const LayerTarget *target, Error *err);
