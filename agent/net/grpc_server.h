/* A gRPC server on a Unix socket, in a thread of its own, with protobuf-c messages. */
#pragma once

#include "base/error.h"
#include "net/grpc_task.h"

typedef struct GrpcServer GrpcServer;

/* Runs in the server's thread and answers by grpc_reply. An error becomes the call's status. */
typedef int GrpcHandler(void *context, const void *request, Buffer *reply, Error *err);

typedef struct GrpcMethod {
    const char *name; /* "/package.Service/Method" */
    const ProtobufCMessageDescriptor *request_type;
    GrpcHandler *handle;
    bool streams; /* the call stays open, and is answered again at each grpc_server_refresh */
} GrpcMethod;

typedef struct GrpcService {
    const GrpcMethod *methods;
    size_t method_count;
    void *context;
    int change_fd; /* an eventfd that is signalled when a stream opens or ends, or -1 */
    GrpcTaskHandler *handle_others; /* optional; for a method that is not listed */
} GrpcService;

/* Replaces whatever is at socket_path, and is listening when it returns. */
int grpc_server_start(const char *socket_path, const GrpcService *service, GrpcServer **ret,
                      Error *err);
/* The same on a socket that listens already, and that outlasts the server. */
int grpc_server_adopt(int listen_fd, const GrpcService *service, GrpcServer **ret, Error *err);
/* Drops every connection, waits for the tasks that this cancels, and removes its own socket. */
void grpc_server_stop(GrpcServer **server);

/* Any thread may call these two. */
void grpc_server_refresh(GrpcServer *server);
int grpc_server_open_streams(const GrpcServer *server);

void grpc_reply(Buffer *reply, const ProtobufCMessage *message);
