/* The kubelet's PullImage, where gpuboot's puller can answer it exactly as containerd would. */
#pragma once

#include "image/pull.h"
#include "net/grpc_task.h"

typedef struct PodPuller {
    const char *socket_path;
    Unpacker unpacker;
    StringList suspects; /* the images that were being pulled when the service last crashed */
} PodPuller;

void pod_puller_open(PodPuller *ret, const char *socket_path);
void pod_puller_close(PodPuller *puller);

/* Returns false if the call is left to containerd. So is every failure, to keep its wording. */
bool pod_pull_answer(PodPuller *puller, GrpcTask *task);
