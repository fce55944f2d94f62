/* Runs one container to its end through the CRI, as the kubelet would, and removes it. */
#pragma once

#include "net/grpc_client.h"

/* The error's code if another program has stopped it, so that its end says nothing. */
#define CRI_RUN_STOPPED (-ECANCELED)

typedef struct CriMount {
    char *host_path;
    char *container_path;
} CriMount;

typedef struct CriRun {
    const char *image; /* which must be present */
    const char *cdi_device;
    const StringList *command;
    const CriMount *mounts; /* read-only */
    size_t mount_count;
    const char *log_directory; /* it is made, and removed */
    int64_t deadline_ms;
} CriRun;

/* On the node's network, so it needs no CNI. An error has containerd's words, or the container's.
 */
int cri_run(GrpcClient *client, const CriRun *run, Error *err);
