/* A call that the server does not decode, and that is answered in a thread of its own. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "net/grpc_wire.h"

typedef struct GrpcTask GrpcTask;

/* Fills in the task's answer, with a status. It should return soon once cancelled is set. */
typedef void GrpcTaskHandler(void *context, GrpcTask *task);

struct GrpcTask {
    char *method;
    GrpcParcel request;
    GrpcParcel answer;
    atomic_bool cancelled;

    /* The rest is the server's. */
    GrpcTaskHandler *handle;
    void *context;
    int done_fd;
    pthread_t thread;
    atomic_bool is_done;
    GrpcTask *next;
};

/* done_fd is an eventfd, which is signalled once is_done is set. */
void grpc_task_start(GrpcTask *task, GrpcTaskHandler *handle, void *context, int done_fd);
/* Waits for its thread, if it has one. */
void grpc_task_free(GrpcTask *task);
