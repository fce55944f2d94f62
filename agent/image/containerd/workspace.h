/*
 * What one pull holds until it ends: a staging folder beside containerd's snapshots, and a lease of
 * the same name. A lock on the folder tells a live pull from the remains of one that was killed.
 */
#pragma once

#include "image/containerd/store.h"

typedef struct Workspace {
    Store store; /* with the lease */
    char *path;
    int lock;
    int claims; /* as image/containerd/claims.h has them */
} Workspace;

/* Removes the folders and leases of pulls that have died. */
int workspace_sweep(const Store *store, const char *snapshotter_directory, Error *err);
int workspace_open(const Store *store, const char *snapshotter_directory, Workspace *ret,
                   Error *err);
/* Waits until all that has been written to the volume is on the disk. */
int workspace_sync(const Workspace *workspace, Error *err);
/* The same for one layer, without waiting for what others have written, if it has few files. */
int workspace_sync_layer(const Workspace *workspace, const char *folder, Error *err);
/* After a failure, it also waits for containerd to delete the layers that no image has. */
void workspace_close(Workspace *workspace, bool failed);
