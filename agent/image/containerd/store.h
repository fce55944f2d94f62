/* containerd's leases, snapshots, content and image records, in the kubelet's namespace. */
#pragma once

#include "image/registry/manifest.h"
#include "net/grpc_client.h"

#define STORE_LEASE_PREFIX "gpuboot-"

typedef struct Store {
    GrpcClient *client;
    const char *lease; /* keeps what the calls make from garbage collection; or NULL */
    int64_t deadline_ms;
} Store;

int store_create_lease(const Store *store, Error *err);
/* With collect, it returns once what only that lease kept has been deleted. */
int store_delete_lease(const Store *store, const char *lease, bool collect, Error *err);
/* Returns 1 if containerd is pulling an image for somebody, or is just making a container. */
int store_others_are_pulling(const Store *store, Error *err);

/* Returns 1 if it does. */
int store_has_snapshot(const Store *store, const char *chain_id, Error *err);
/* Returns 1 if the snapshot exists, which is then under the lease. */
int store_hold_snapshot(const Store *store, const char *chain_id, Error *err);
/*
 * Starts a layer's snapshot. ret_folders gets its empty folder and then those of the layers below,
 * nearest first. Returns 1, or 0 if somebody else has made that snapshot meanwhile.
 */
int store_prepare_snapshot(const Store *store, const char *chain_id, const char *parent_id,
                           StringList *ret_folders, Error *err);
int store_commit_snapshot(const Store *store, const char *chain_id, Error *err);

/* The config, the manifest and the index. */
int store_write_documents(const Store *store, const ImageRef *ref, const Image *image, Error *err);
/* The kubelet sees the image from here on, so this comes last. It can pin the given name. */
int store_name_image(const Store *store, const ImageRef *ref, const Image *image, bool pin,
                     Error *err);

/* Keeps the image from the kubelet's garbage collection. */
int store_pin(const Store *store, const char *name, Error *err);
/* Ends that, and leaves a mark that outlasts a reboot. */
int store_unpin(const Store *store, const char *name, Error *err);
/* Returns 1 if the image has that mark. */
int store_was_unpinned(const Store *store, const char *name, Error *err);
