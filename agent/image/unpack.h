/* Turns an image's layers into containerd's snapshots: fetched all at once, committed bottom up. */
#pragma once

#include "image/containerd/workspace.h"
#include "image/layer_slots.h"

/* What a process's pulls share, so that memory stays bounded. */
typedef struct Unpacker {
    Downloader *downloader;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    LayerSlots slots;
} Unpacker;

/* A pull's figures, for another thread to read. */
typedef struct Meter {
    _Atomic int64_t done_bytes;
    _Atomic int64_t total_bytes;
} Meter;

typedef struct UnpackRequest {
    const ImageRef *ref;
    const Image *image;
    Registry *registry;
    const Workspace *workspace;
    const SpaceReserve *reserve;
    Meter *meter;
    const atomic_bool *cancelled;
    bool for_pod;
} UnpackRequest;

/*
 * Leaves the snapshots and the image's documents under the workspace's lease. It fetches no layer
 * that another pull on the node is fetching. Fails as layer_fetch does, or at the store's deadline.
 */
int unpack_image(Unpacker *unpacker, const UnpackRequest *request, Error *err);
