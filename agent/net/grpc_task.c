#include "net/grpc_task.h"

#include <sys/eventfd.h>

#include "base/thread.h"

static void *run(void *context)
{
    GrpcTask *task = context;
    task->handle(task->context, task);
    task->is_done = true;
    (void)eventfd_write(task->done_fd, 1);
    return NULL;
}

void grpc_task_start(GrpcTask *task, GrpcTaskHandler *handle, void *context, int done_fd)
{
    task->handle = handle;
    task->context = context;
    task->done_fd = done_fd;
    task->thread = thread_start("call", run, task);
}

void grpc_task_free(GrpcTask *task)
{
    if (task->handle)
        pthread_join(task->thread, NULL);
    free(task->method);
    grpc_parcel_clear(&task->request);
    grpc_parcel_clear(&task->answer);
    free(task);
}
