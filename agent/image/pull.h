/* One try at one image: by gpuboot's own puller where that is exact, and else through the CRI. */
#pragma once

#include "image/containerd/cri.h"
#include "image/unpack.h"

typedef struct PullOptions {
    const char *socket_path;
    const char *hosts_directory; /* in place of containerd's, or NULL */
    const Config *config;        /* NULL outside a boot */
    bool in_boot; /* an image that has not fitted is tried again only with more room */
    bool refresh; /* ask the registry even for a name that is present */
} PullOptions;

typedef struct Pull {
    const char *name; /* a full reference */
    bool pin_until_used;
    Meter meter;
    bool needs_cri; /* an earlier try has found that out */
    CriImage image; /* the result */
} Pull;

/* Leaves the image present and pinned. -ENOENT, -EACCES, -ENOSPC and -EBADMSG are lasting. */
int pull_once(Unpacker *unpacker, const PullOptions *options, Pull *pull, int64_t deadline_ms,
              Error *err);
