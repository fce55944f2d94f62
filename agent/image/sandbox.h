/* The image that holds each pod's namespaces. No pod starts without it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The EKS AMIs ship the image in this file, under the name localhost/kubernetes/pause. */
#define SANDBOX_ARCHIVE_PATH "/etc/eks/pause.tar"

/*
 * Makes the image that containerd's config names present and pinned, from the archive if that
 * holds it, else from its registry. containerd must have been started. A snapshotter other than
 * overlayfs is given the archive on each call; else this does nothing if it is so.
 */
int sandbox_image_ensure(int64_t deadline_ms, Error *err);
