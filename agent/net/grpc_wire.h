/* What gRPC's client and server share: its framing, and HTTP/2 over a Unix socket. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>
#include <sys/un.h>

#include "base/text.h"

void grpc_wire_pack(Buffer *stream, const ProtobufCMessage *message);
/* The first message of the stream, or NULL if that is cut off, compressed or malformed. */
ProtobufCMessage *grpc_wire_unpack(const Buffer *stream, const ProtobufCMessageDescriptor *type);

/* It points to both strings. */
nghttp2_nv grpc_wire_header(const char *name, const char *value);
/* Gives what nghttp2's send callback should. */
ssize_t grpc_wire_send(int fd, const uint8_t *data, size_t size);
/* Returns false if the path is too long. */
bool grpc_wire_address(const char *path, struct sockaddr_un *ret);
