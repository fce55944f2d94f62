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
    const atomic_bool *cancelled;
    bool pin_until_used;
    bool has_more_room; /* so an earlier misfit does not count */
    Meter meter;
    bool is_known_misfit; /* it was not tried, for that reason */
    bool needs_cri;       /* an earlier try has found that out */
    CriImage image;       /* the result */
} Pull;

/* Leaves the image present and pinned. -ENOENT, -EACCES, -ENOSPC and -EBADMSG are lasting. */
int pull_once(Unpacker *unpacker, const PullOptions *options, Pull *pull, int64_t deadline_ms,
              Error *err);
/*
 * For the kubelet: it asks the registry with that login alone, pins nothing, and keeps no room
 * free. Where pull_once would turn to the CRI, it fails with PULL_USE_CRI.
 */
int pull_for_pod(Unpacker *unpacker, const char *socket_path, const PodLogin *login, Pull *pull,
                 Error *err);
/* Removes what pulls that were killed have left. */
int pull_sweep(const char *socket_path, Error *err);
/* Deletes the image and frees its room. Returns 1, or 0 if a container has it. */
int pull_undo(const char *socket_path, const char *name, Error *err);
void pull_log_success(const Pull *pull, int64_t start_ms);
