#include "net/grpc_wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>

#include "base/codec.h"
#include "base/spelling.h"

/* One byte says whether a message is compressed, and four give its length. */
#define PREFIX_SIZE 5
#define METADATA_LIMIT 64

void grpc_parcel_note(GrpcParcel *parcel, const char *name, const char *value)
{
    if (name[0] == ':' || spelling_is_listed("te content-type grpc-accept-encoding", name) ||
        parcel->metadata.count / 2 == METADATA_LIMIT)
        return;
    list_add(&parcel->metadata, name);
    list_add(&parcel->metadata, value);
}

const char *grpc_parcel_find(const GrpcParcel *parcel, const char *name)
{
    for (size_t i = 0; i < parcel->metadata.count; i += 2) {
        if (text_equal(parcel->metadata.items[i], name))
            return parcel->metadata.items[i + 1];
    }
    return NULL;
}

void grpc_parcel_set_status(GrpcParcel *parcel, GrpcStatus status, const char *message)
{
    AUTO_FREE char *number = xasprintf("%d", status);
    AUTO_FREE char *encoded = message ? url_encode(message, " /:,;'()") : NULL;
    list_clear(&parcel->metadata);
    grpc_parcel_note(parcel, "grpc-status", number);
    if (encoded)
        grpc_parcel_note(parcel, "grpc-message", encoded);
}

nghttp2_nv *grpc_parcel_headers(const GrpcParcel *parcel, size_t room, size_t *ret_count)
{
    char *const *items = parcel->metadata.items;
    *ret_count = room + parcel->metadata.count / 2;
    nghttp2_nv *headers = xcalloc(*ret_count + 1, sizeof(*headers));
    for (size_t i = room; i < *ret_count; i++, items += 2)
        headers[i] = grpc_wire_header(items[0], items[1]);
    return headers;
}

void grpc_parcel_clear(GrpcParcel *parcel)
{
    buffer_clear(&parcel->messages);
    list_clear(&parcel->metadata);
}

void grpc_wire_pack(Buffer *stream, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    AUTO_FREE uint8_t *frame = xcalloc(1, PREFIX_SIZE + size);
    uint32_t length = htonl((uint32_t)size);

    memcpy(frame + 1, &length, sizeof(length));
    protobuf_c_message_pack(message, frame + PREFIX_SIZE);
    buffer_append(stream, frame, PREFIX_SIZE + size);
}

ProtobufCMessage *grpc_wire_unpack(const Buffer *stream, const ProtobufCMessageDescriptor *type)
{
    uint32_t length = 0;

    if (stream->size < PREFIX_SIZE || stream->data[0] != 0)
        return NULL;
    memcpy(&length, stream->data + 1, sizeof(length));
    length = ntohl(length);
    if (length > stream->size - PREFIX_SIZE)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, length,
                                     (const uint8_t *)stream->data + PREFIX_SIZE);
}

nghttp2_nv grpc_wire_header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

ssize_t grpc_wire_send(int fd, const uint8_t *data, size_t size)
{
    ssize_t sent = send(fd, data, size, MSG_NOSIGNAL);
    if (sent >= 0)
        return sent;
    return errno == EAGAIN || errno == EINTR ? NGHTTP2_ERR_WOULDBLOCK
                                             : NGHTTP2_ERR_CALLBACK_FAILURE;
}

bool grpc_wire_address(const char *path, struct sockaddr_un *ret)
{
    *ret = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(ret->sun_path))
        return false;
    memcpy(ret->sun_path, path, strlen(path));
    return true;
}
