/* Images through containerd's CRI, as the kubelet asks for them. Names are full references. */
#pragma once

#include "image/settings.h"
#include "net/grpc_client.h"

typedef struct CriImage {
    bool present;
    bool pinned;
    char *id;
    StringList repo_digests;
    char *chain_id;    /* of its top layer, or NULL */
    char *cuda_needed; /* the version in its NVIDIA_REQUIRE_CUDA, or NULL */
} CriImage;

int cri_image_status(GrpcClient *client, const char *name, int64_t deadline_ms, CriImage *ret,
                     Error *err);
void cri_image_clear(CriImage *image);
#define AUTO_CRI_IMAGE AUTO(cri_image_clear)

/* Tries each login. Fails with -ENOENT, -EACCES, -ENOSPC or -EBADMSG if another try would not help.
 */
int cri_pull(GrpcClient *client, const char *name, const PullSettings *settings,
             int64_t deadline_ms, Error *err);
int cri_remove_image(GrpcClient *client, const char *name, int64_t deadline_ms, Error *err);
/* The folder of the snapshotter that the kubelet's images go to. The caller frees it. */
int cri_snapshotter_directory(GrpcClient *client, int64_t deadline_ms, char **ret, Error *err);
/* Returns 1 if a container, running or not, has been made from the image. */
int cri_image_is_used(GrpcClient *client, const CriImage *image, int64_t deadline_ms, Error *err);
/* A call that does no work, to see whether containerd answers. */
int cri_ping(GrpcClient *client, int64_t deadline_ms, Error *err);
/* Returns 1 once containerd has a CNI config that it can use. */
int cri_network_is_ready(GrpcClient *client, int64_t deadline_ms, Error *err);
