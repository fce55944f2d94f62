#include "net/grpc_client.h"

#include <ctype.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"

#define REPLY_LIMIT ((size_t)32 << 20)
#define CONNECT_PAUSE_MS 10
#define CANCEL_LOOK_MS 100

typedef struct Exchange {
    const char *method;
    const GrpcParcel *request;
    GrpcParcel *answer;
    int64_t deadline_ms;
    const atomic_bool *cancelled; /* optional */
    size_t sent;
    bool closed;
} Exchange;

struct GrpcClient {
    char *socket_path;
    int fd;
    nghttp2_session *session; /* NULL once the connection has broken; the next call makes one */
};

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t size, int flags,
                       void *context)
{
    const GrpcClient *client = context;
    (void)session, (void)flags;

    return grpc_wire_send(client->fd, data, size);
}

static void percent_decode(const char *text, Buffer *ret)
{
    for (; *text; text++) {
        if (text[0] == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
            buffer_add_char(ret, (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16));
            text += 2;
        } else {
            buffer_add_char(ret, *text);
        }
    }
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    Exchange *exchange = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    (void)name_size, (void)value_size, (void)flags, (void)context;

    if (exchange)
        grpc_parcel_note(exchange->answer, (const char *)name, (const char *)value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *context)
{
    Exchange *exchange = nghttp2_session_get_stream_user_data(session, stream);
    (void)flags, (void)context;

    if (!exchange)
        return 0;
    if (exchange->answer->messages.size + size > REPLY_LIMIT)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    buffer_append(&exchange->answer->messages, data, size);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    Exchange *exchange = nghttp2_session_get_stream_user_data(session, stream);
    (void)code, (void)context;

    if (exchange)
        exchange->closed = true;
    return 0;
}

static ssize_t read_request(nghttp2_session *session, int32_t stream, uint8_t *ret, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    Exchange *exchange = source->ptr;
    size_t size = exchange->request->messages.size - exchange->sent;
    (void)session, (void)stream, (void)context;

    if (size > room)
        size = room;
    else
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    memcpy(ret, buffer_text(&exchange->request->messages) + exchange->sent, size);
    exchange->sent += size;
    return (ssize_t)size;
}

static void disconnect(GrpcClient *client)
{
    nghttp2_session_del(client->session);
    client->session = NULL;
    close_ref(&client->fd);
    client->fd = -1;
}

static int open_socket(const char *path, int64_t deadline_ms, Error *err)
{
    struct sockaddr_un address;

    if (!grpc_wire_address(path, &address))
        return error_errno(err, -ENAMETOOLONG, "connect to %s", path);
    for (;;) {
        AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
            return take_fd(&fd);
        int code = -errno;
        /* No event tells that a socket has started to listen. */
        bool early = code == -ENOENT || code == -ECONNREFUSED || code == -EAGAIN;
        if (!early || clock_left_ms(deadline_ms) == 0)
            return error_errno(err, code, "connect to %s", path);
        clock_sleep_ms(CONNECT_PAUSE_MS);
    }
}

static int open_session(GrpcClient *client, int64_t deadline_ms, Error *err)
{
    nghttp2_session_callbacks *callbacks = NULL;

    client->fd = open_socket(client->socket_path, deadline_ms, err);
    if (client->fd < 0)
        return client->fd;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return error_errno(err, -ENOMEM, "start HTTP/2");
    nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    int r = nghttp2_session_client_new(&client->session, callbacks, client);
    nghttp2_session_callbacks_del(callbacks);
    if (r != 0 || nghttp2_submit_settings(client->session, NGHTTP2_FLAG_NONE, NULL, 0) != 0)
        return error_errno(err, -ENOMEM, "start HTTP/2");
    return 0;
}

int grpc_connect(const char *socket_path, int64_t deadline_ms, GrpcClient **ret, Error *err)
{
    AUTO_GRPC GrpcClient *client = xcalloc(1, sizeof(*client));

    client->socket_path = xstrdup(socket_path);
    if (open_session(client, deadline_ms, err) < 0)
        return error_code(err);
    *ret = TAKE(client);
    return 0;
}

void grpc_close(GrpcClient **client)
{
    if (!*client)
        return;
    disconnect(*client);
    free((*client)->socket_path);
    free(TAKE(*client));
}

/* Hands nghttp2 whatever has arrived. Returns false if the connection has ended. */
static bool receive(GrpcClient *client)
{
    uint8_t data[16384];

    for (;;) {
        ssize_t size = recv(client->fd, data, sizeof(data), 0);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        if (size <= 0 || nghttp2_session_mem_recv(client->session, data, (size_t)size) < 0)
            return false;
    }
}

static bool submit(GrpcClient *client, Exchange *exchange)
{
    const nghttp2_nv common[] = {
        grpc_wire_header(":method", "POST"),
        grpc_wire_header(":scheme", "http"),
        grpc_wire_header(":path", exchange->method),
        grpc_wire_header(":authority", "localhost"),
        grpc_wire_header("te", "trailers"),
        grpc_wire_header("content-type", "application/grpc"),
    };
    size_t count;
    AUTO_FREE nghttp2_nv *headers =
        grpc_parcel_headers(exchange->request, ARRAY_SIZE(common), &count);
    memcpy(headers, common, sizeof(common));

    nghttp2_data_provider body = {.source.ptr = exchange, .read_callback = read_request};
    return nghttp2_submit_request(client->session, NULL, headers, count, &body, exchange) > 0;
}

static int exchange_frames(GrpcClient *client, Exchange *exchange, Error *err)
{
    int64_t deadline_ms = exchange->deadline_ms;
    bool alive = submit(client, exchange);

    /* After a breach of the protocol nghttp2 wants no more, though the server may stay. */
    while (alive && nghttp2_session_send(client->session) == 0 && !exchange->closed &&
           nghttp2_session_want_read(client->session)) {
        struct pollfd waiting = {.fd = client->fd, .events = POLLIN};
        if (nghttp2_session_want_write(client->session))
            waiting.events |= POLLOUT;
        if (exchange->cancelled && *exchange->cancelled)
            return error_errno(err, -ECANCELED, "call %s", exchange->method);
        if (poll(&waiting, 1, exchange->cancelled ? CANCEL_LOOK_MS : clock_left_ms(deadline_ms)) ==
                0 &&
            clock_left_ms(deadline_ms) == 0)
            return error_set(err, -ETIMEDOUT, "%s did not answer %s in time", client->socket_path,
                             exchange->method);
        alive = receive(client);
    }
    if (exchange->closed && grpc_parcel_find(exchange->answer, "grpc-status"))
        return 0;
    return error_set(err, -EAGAIN, "%s hung up during %s", client->socket_path, exchange->method);
}

static int run_exchange(GrpcClient *client, Exchange *exchange, Error *err)
{
    /* The server may have restarted since the last call. */
    if (!client->session || !receive(client) ||
        !nghttp2_session_check_request_allowed(client->session)) {
        disconnect(client);
        if (open_session(client, clock_now_ms(), err) < 0)
            return err->code = -EAGAIN;
    }
    if (exchange_frames(client, exchange, err) == 0)
        return 0;
    /* This also cancels the call on the server. */
    disconnect(client);
    return error_code(err);
}

static int status_code(int64_t status)
{
    switch (status) {
    case GRPC_DEADLINE_EXCEEDED:
        return -ETIMEDOUT;
    case GRPC_NOT_FOUND:
        return -ENOENT;
    case GRPC_ALREADY_EXISTS:
        return -EEXIST;
    case GRPC_UNIMPLEMENTED:
        return -ENOSYS;
    case GRPC_RESOURCE_EXHAUSTED:
    case GRPC_INTERNAL:
    case GRPC_UNAVAILABLE:
        return -EAGAIN;
    default:
        return -EIO;
    }
}

static int check_status(const char *method, const GrpcParcel *answer, Error *err)
{
    int64_t status;
    if (!text_to_int(grpc_parcel_find(answer, "grpc-status"), &status))
        status = GRPC_INTERNAL;
    if (status == GRPC_OK)
        return 0;
    const char *encoded = grpc_parcel_find(answer, "grpc-message");
    AUTO_BUFFER Buffer message = {0};
    percent_decode(encoded ? encoded : "", &message);
    return error_set(err, status_code(status), "%s ended with gRPC status %d: %s",
                     strrchr(method, '/') + 1, (int)status, buffer_text(&message));
}

int grpc_call(GrpcClient *client, const GrpcCall *call, void *ret_reply, Error *err)
{
    AUTO(grpc_parcel_clear) GrpcParcel request = {0};
    AUTO(grpc_parcel_clear) GrpcParcel answer = {0};
    Exchange exchange = {call->method, &request, &answer, .deadline_ms = call->deadline_ms};
    grpc_wire_pack(&request.messages, call->request);
    for (const char *const *pair = call->metadata; pair && *pair; pair += 2)
        grpc_parcel_note(&request, pair[0], pair[1]);
    if (run_exchange(client, &exchange, err) < 0 || check_status(call->method, &answer, err) < 0)
        return error_code(err);
    if (!call->reply_type)
        return 0;

    /* Of a stream of replies, this takes the first. */
    ProtobufCMessage *reply = grpc_wire_unpack(&answer.messages, call->reply_type);
    if (!reply)
        return error_set(err, -EIO, "%s sent a malformed reply to %s", client->socket_path,
                         call->method);
    *(ProtobufCMessage **)ret_reply = reply;
    return 0;
}

int grpc_forward(GrpcClient *client, const char *method, const GrpcParcel *request,
                 const atomic_bool *cancelled, GrpcParcel *ret, Error *err)
{
    Exchange exchange = {method, request, ret, NO_DEADLINE, .cancelled = cancelled};
    if (run_exchange(client, &exchange, err) == 0)
        return 0;
    grpc_parcel_clear(ret);
    return error_code(err);
}

void grpc_free_message(void *message_ref)
{
    ProtobufCMessage *message = take_ref(message_ref);

    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
