/* Images through containerd's CRI, as the kubelet asks for them. Names are full references. */
#pragma once

#include "base/grpc_client.h"

typedef struct CriImage {
    bool present;
    bool pinned;
    char *cuda_needed; /* the version in its NVIDIA_REQUIRE_CUDA, or NULL */
} CriImage;

int cri_image_status(GrpcClient *client, const char *name, int64_t deadline_ms, CriImage *ret,
                     Error *err);
void cri_image_clear(CriImage *image);
#define AUTO_CRI_IMAGE AUTO(cri_image_clear)

/* Logs in to ECR. Fails with -ENOENT, -EACCES or -ENOSPC if another try would not help. */
int cri_pull(GrpcClient *client, const char *name, int64_t deadline_ms, Error *err);
/* Keeps the image from the kubelet's garbage collection. */
int cri_pin(GrpcClient *client, const char *name, int64_t deadline_ms, Error *err);
