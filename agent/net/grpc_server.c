#include "net/grpc_server.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define REQUEST_LIMIT ((size_t)4 << 20)
#define CONNECTION_LIMIT 128
/* The kubelet has one connection, and every pod may be pulling on it. */
#define STREAM_LIMIT 4096

typedef struct Call {
    LIST_ENTRY(Call) link;
    int32_t stream_id;
    const GrpcMethod *method;
    GrpcTask *task; /* holds the request and the answer, whoever makes that */
    bool awaits_task;
    ProtobufCMessage *request;
    size_t sent;
    bool streaming;
    Error error;
} Call;

typedef struct Connection {
    GrpcServer *server;
    int fd;
    nghttp2_session *session; /* NULL in a free slot */
    LIST_HEAD(, Call) calls;
} Connection;

struct GrpcServer {
    GrpcService service;
    char *path;
    int listen_fd;
    int wake_fd;
    pthread_t thread;
    atomic_bool stopping;
    atomic_int open_streams;
    GrpcTask *cancelled; /* tasks that still run, though their call has gone */
    atomic_bool wants_refresh;
    Connection connections[CONNECTION_LIMIT];
};

void grpc_reply(Buffer *reply, const ProtobufCMessage *message)
{
    grpc_wire_pack(reply, message);
}

static void set_streaming(GrpcServer *server, Call *call, bool streaming)
{
    if (call->streaming == streaming)
        return;
    call->streaming = streaming;
    server->open_streams += streaming ? 1 : -1;
    if (server->service.change_fd >= 0)
        (void)eventfd_write(server->service.change_fd, 1);
}

static void call_free(GrpcServer *server, Call *call)
{
    set_streaming(server, call, false);
    LIST_REMOVE(call, link);
    if (call->request)
        protobuf_c_message_free_unpacked(call->request, NULL);
    if (call->awaits_task) {
        call->task->cancelled = true;
        call->task->next = server->cancelled;
        server->cancelled = call->task;
    } else {
        grpc_task_free(call->task);
    }
    free(call);
}

static void free_cancelled(GrpcServer *server, bool waits)
{
    for (GrpcTask **place = &server->cancelled, *task; (task = *place);) {
        if (!waits && !task->is_done) {
            place = &task->next;
            continue;
        }
        *place = task->next;
        grpc_task_free(task);
    }
}

static GrpcStatus status_of(int code)
{
    switch (code) {
    case 0:
        return GRPC_OK;
    case -EINVAL:
        return GRPC_INVALID_ARGUMENT;
    case -ENOSYS:
        return GRPC_UNIMPLEMENTED;
    default:
        return GRPC_INTERNAL;
    }
}

static int send_status(nghttp2_session *session, const Call *call)
{
    GrpcParcel *answer = &call->task->answer;
    if (answer->metadata.count == 0)
        grpc_parcel_set_status(answer, status_of(call->error.code),
                               call->error.code ? call->error.message : NULL);
    size_t count;
    AUTO_FREE nghttp2_nv *trailers = grpc_parcel_headers(answer, 0, &count);
    return nghttp2_submit_trailer(session, call->stream_id, trailers, count);
}

static ssize_t read_output(nghttp2_session *session, int32_t stream_id, uint8_t *data, size_t room,
                           uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    Call *call = source->ptr;
    size_t left = call->task->answer.messages.size - call->sent;
    size_t size = left < room ? left : room;
    (void)stream_id, (void)connection;

    if (left == 0 && call->streaming)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(data, buffer_text(&call->task->answer.messages) + call->sent, size);
    call->sent += size;
    if (size < left)
        return (ssize_t)size;

    buffer_clear(&call->task->answer.messages);
    call->sent = 0;
    if (!call->streaming) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (send_status(session, call) != 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

static int unpack_request(Call *call, Error *err)
{
    if (!call->method)
        return error_set(err, -ENOSYS, "there is no such method");
    call->request = grpc_wire_unpack(&call->task->request.messages, call->method->request_type);
    return call->request ? 0 : error_set(err, -EINVAL, "the request is malformed");
}

static void run_handler(GrpcServer *server, Call *call)
{
    int r = call->method->handle(server->service.context, call->request,
                                 &call->task->answer.messages, &call->error);
    set_streaming(server, call, r >= 0 && call->method->streams);
}

static int respond(Connection *connection, Call *call)
{
    const nghttp2_nv headers[] = {grpc_wire_header(":status", "200"),
                                  grpc_wire_header("content-type", "application/grpc")};
    const nghttp2_data_provider body = {.source.ptr = call, .read_callback = read_output};

    grpc_parcel_clear(&call->task->request);
    return nghttp2_submit_response(connection->session, call->stream_id, headers,
                                   ARRAY_SIZE(headers), &body);
}

static int answer(Connection *connection, Call *call)
{
    GrpcServer *server = connection->server;
    const GrpcService *service = &server->service;
    call->awaits_task =
        call->error.code == 0 && !call->method && service->handle_others && call->task->method;
    if (call->awaits_task) {
        grpc_task_start(call->task, service->handle_others, service->context, server->wake_fd);
        return 0;
    }
    if (call->error.code == 0 && unpack_request(call, &call->error) == 0)
        run_handler(server, call);
    return respond(connection, call);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    Connection *connection = data;

    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    Call *call = xcalloc(1, sizeof(*call));
    call->stream_id = frame->hd.stream_id;
    call->task = xcalloc(1, sizeof(GrpcTask));
    LIST_INSERT_HEAD(&connection->calls, call, link);
    return nghttp2_session_set_stream_user_data(session, call->stream_id, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *data)
{
    const GrpcService *service = &((Connection *)data)->server->service;
    Call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    (void)name_size, (void)value_size, (void)flags;

    if (!call)
        return 0;
    grpc_parcel_note(&call->task->request, (const char *)name, (const char *)value);
    if (!text_equal((const char *)name, ":path"))
        return 0;
    text_replace(&call->task->method, (const char *)value);
    for (size_t i = 0; i < service->method_count; i++) {
        if (text_equal((const char *)value, service->methods[i].name))
            call->method = &service->methods[i];
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *connection)
{
    Call *call = nghttp2_session_get_stream_user_data(session, stream_id);
    (void)flags, (void)connection;

    if (call && call->task->request.messages.size + size > REQUEST_LIMIT)
        (void)error_set(&call->error, -EINVAL, "the request is over %zu bytes", REQUEST_LIMIT);
    else if (call)
        buffer_append(&call->task->request.messages, data, size);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    bool of_request = frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS;

    if (!of_request || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    Call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    return call ? answer(connection, call) : 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t code, void *data)
{
    Call *call = nghttp2_session_get_stream_user_data(session, stream_id);
    (void)code;

    if (call)
        call_free(((Connection *)data)->server, call);
    return 0;
}

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t size, int flags,
                       void *connection)
{
    (void)session, (void)flags;
    return grpc_wire_send(((Connection *)connection)->fd, data, size);
}

static void connection_close(Connection *connection)
{
    if (!connection->session)
        return;
    nghttp2_session_del(TAKE(connection->session));
    while (!LIST_EMPTY(&connection->calls))
        call_free(connection->server, LIST_FIRST(&connection->calls));
    close(connection->fd);
}

static void connection_open(Connection *connection, GrpcServer *server, int fd)
{
    const nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAM_LIMIT};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;

    *connection = (Connection){.server = server, .fd = fd};
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
        abort();
    nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);

    /* An older Go client gives the socket's path as the authority, which HTTP does not allow. */
    nghttp2_option_set_no_http_messaging(options, 1);

    /* Each of these can fail only for want of memory. */
    if (nghttp2_session_server_new2(&connection->session, callbacks, connection, options) != 0 ||
        nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, &limit, 1) != 0)
        abort();
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
}

static void accept_connection(GrpcServer *server)
{
    AUTO_CLOSE int fd = accept4(server->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    for (size_t i = 0; i < CONNECTION_LIMIT && fd >= 0; i++) {
        if (!server->connections[i].session)
            connection_open(&server->connections[i], server, take_fd(&fd));
    }
}

static bool receive(Connection *connection)
{
    uint8_t data[16384];
    ssize_t size = read(connection->fd, data, sizeof(data));

    if (size < 0)
        return errno == EAGAIN;
    return size > 0 && nghttp2_session_mem_recv(connection->session, data, (size_t)size) >= 0;
}

static void tend_calls(Connection *connection, bool refresh)
{
    for (Call *call = LIST_FIRST(&connection->calls); call; call = LIST_NEXT(call, link)) {
        if (call->awaits_task && call->task->is_done) {
            call->awaits_task = false;
            (void)respond(connection, call);
        } else if (call->streaming && refresh) {
            run_handler(connection->server, call);
            (void)nghttp2_session_resume_data(connection->session, call->stream_id);
        }
    }
}

/* Returns false once the connection is of no more use. */
static bool exchange(Connection *connection, short events, bool refresh)
{
    if ((events & ~POLLOUT) && !receive(connection))
        return false;
    tend_calls(connection, refresh);
    return nghttp2_session_send(connection->session) == 0 &&
           (nghttp2_session_want_read(connection->session) ||
            nghttp2_session_want_write(connection->session));
}

static struct pollfd poll_entry(const Connection *connection)
{
    if (!connection->session)
        return (struct pollfd){.fd = -1};
    bool writes = nghttp2_session_want_write(connection->session);
    return (struct pollfd){.fd = connection->fd, .events = writes ? POLLIN | POLLOUT : POLLIN};
}

static void *serve(void *data)
{
    GrpcServer *server = data;

    for (;;) {
        struct pollfd fds[CONNECTION_LIMIT + 2];
        struct pollfd *listener = &fds[CONNECTION_LIMIT];
        eventfd_t count = 0;

        for (size_t i = 0; i < CONNECTION_LIMIT; i++)
            fds[i] = poll_entry(&server->connections[i]);
        listener[0] = (struct pollfd){.fd = server->listen_fd, .events = POLLIN};
        listener[1] = (struct pollfd){.fd = server->wake_fd, .events = POLLIN};
        if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
            continue;

        if (listener[1].revents)
            (void)eventfd_read(server->wake_fd, &count);
        bool refresh = atomic_exchange(&server->wants_refresh, false);
        if (server->stopping)
            return NULL;
        if (listener->revents)
            accept_connection(server);
        for (size_t i = 0; i < CONNECTION_LIMIT; i++) {
            Connection *connection = &server->connections[i];
            if (connection->session && !exchange(connection, fds[i].revents, refresh))
                connection_close(connection);
        }
        free_cancelled(server, false);
    }
}

static int listen_at(const char *path, Error *err)
{
    struct sockaddr_un address;

    if (!grpc_wire_address(path, &address))
        return error_errno(err, -ENAMETOOLONG, "listen on %s", path);
    (void)unlink(path);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, CONNECTION_LIMIT) < 0)
        return error_errno(err, -errno, "listen on %s", path);
    return take_fd(&fd);
}

int grpc_server_adopt(int listen_fd, const GrpcService *service, GrpcServer **ret, Error *err)
{
    AUTO_CLOSE int wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (wake_fd < 0 || fcntl(listen_fd, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, -errno, "serve gRPC");

    AUTO_FREE GrpcServer *server = xcalloc(1, sizeof(*server));
    server->service = *service;
    server->listen_fd = listen_fd;
    server->wake_fd = wake_fd;
    int r = pthread_create(&server->thread, NULL, serve, server);
    if (r != 0)
        return error_errno(err, -r, "serve gRPC");

    (void)take_fd(&wake_fd);
    *ret = TAKE(server);
    return 0;
}

int grpc_server_start(const char *socket_path, const GrpcService *service, GrpcServer **ret,
                      Error *err)
{
    AUTO_CLOSE int listen_fd = listen_at(socket_path, err);
    if (listen_fd < 0 || grpc_server_adopt(listen_fd, service, ret, err) < 0)
        return error_code(err);
    (void)take_fd(&listen_fd);
    (*ret)->path = xstrdup(socket_path);
    return 0;
}

void grpc_server_stop(GrpcServer **server_ref)
{
    AUTO_FREE GrpcServer *server = TAKE(*server_ref);

    if (!server)
        return;
    server->stopping = true;
    (void)eventfd_write(server->wake_fd, 1);
    pthread_join(server->thread, NULL);
    for (size_t i = 0; i < CONNECTION_LIMIT; i++)
        connection_close(&server->connections[i]);
    free_cancelled(server, true);
    if (server->path)
        (void)unlink(server->path);
    close(server->listen_fd);
    close(server->wake_fd);
    free(server->path);
}

void grpc_server_refresh(GrpcServer *server)
{
    server->wants_refresh = true;
    (void)eventfd_write(server->wake_fd, 1);
}

int grpc_server_open_streams(const GrpcServer *server)
{
    return server->open_streams;
}
