/* What gRPC's client and server share: its framing, and HTTP/2 over a Unix socket. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>
#include <sys/un.h>

#include "base/text.h"

typedef enum GrpcStatus {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_ALREADY_EXISTS = 6,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
} GrpcStatus;

/* One direction of a call, as it is on the wire. */
typedef struct GrpcParcel {
    Buffer messages;
    StringList metadata; /* name, value, name, value; that of an answer has its status */
} GrpcParcel;

/* Keeps a header, unless it belongs to the connection and not to the call. */
void grpc_parcel_note(GrpcParcel *parcel, const char *name, const char *value);
const char *grpc_parcel_find(const GrpcParcel *parcel, const char *name);
/* Replaces the metadata. message may be NULL. */
void grpc_parcel_set_status(GrpcParcel *parcel, GrpcStatus status, const char *message);
/* Gives an array, which the caller frees, with room for some headers before the metadata. */
nghttp2_nv *grpc_parcel_headers(const GrpcParcel *parcel, size_t room, size_t *ret_count);
void grpc_parcel_clear(GrpcParcel *parcel);

void grpc_wire_pack(Buffer *stream, const ProtobufCMessage *message);
/* The first message of the stream, or NULL if that is cut off, compressed or malformed. */
ProtobufCMessage *grpc_wire_unpack(const Buffer *stream, const ProtobufCMessageDescriptor *type);

/* It points to both strings. */
nghttp2_nv grpc_wire_header(const char *name, const char *value);
/* Gives what nghttp2's send callback should. */
ssize_t grpc_wire_send(int fd, const uint8_t *data, size_t size);
/* Returns false if the path is too long. */
bool grpc_wire_address(const char *path, struct sockaddr_un *ret);
