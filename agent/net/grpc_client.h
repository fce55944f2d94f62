/* Unary gRPC calls over a Unix socket, with protobuf-c messages. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "net/grpc_wire.h"

/* A client belongs to one thread at a time. */
typedef struct GrpcClient GrpcClient;

/* Retries a socket that is absent or not listening yet, until the deadline. */
int grpc_connect(const char *socket_path, int64_t deadline_ms, GrpcClient **ret, Error *err);
void grpc_close(GrpcClient **client);
#define AUTO_GRPC AUTO(grpc_close)

typedef struct GrpcCall {
    const char *method;          /* "/package.Service/Method" */
    const char *const *metadata; /* name, value, name, value, up to a NULL; or NULL */
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *reply_type; /* NULL discards the reply */
    int64_t deadline_ms;
} GrpcCall;

/*
 * ret_reply points to a message pointer, which grpc_free_message frees. A status becomes -ENOENT
 * (NotFound), -EEXIST (AlreadyExists), -ETIMEDOUT, -ENOSYS (Unimplemented), -EAGAIN (Unavailable,
 * Internal, ResourceExhausted, or no status at all) or -EIO, with the server's words in the
 * message.
 */
int grpc_call(GrpcClient *client, const GrpcCall *call, void *ret_reply, Error *err);
/* Passes a call on as it is. Succeeds on any status, with all the messages that came before it. */
int grpc_forward(GrpcClient *client, const char *method, const GrpcParcel *request,
                 const atomic_bool *cancelled, GrpcParcel *ret, Error *err);
void grpc_free_message(void *message_ref);
#define AUTO_MESSAGE AUTO(grpc_free_message)
