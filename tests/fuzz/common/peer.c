#include "peer.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <poll.h>
#include <pthread.h>
#include <sys/un.h>

#include "base/process.h"
#include "jail.h"
#include "script.h"

enum {
    FRAME_DATA = 0,
    FRAME_HEADERS = 1,
    FRAME_SETTINGS = 4,
    END_STREAM = 1,
    END_HEADERS = 4,
    /* HPACK gives a longer string more than one byte of length. */
    STRING_LIMIT = 126,
};

static struct pollfd listeners[2];

static void add_frame(Buffer *out, uint8_t type, uint8_t flags, const Buffer *payload)
{
    const uint8_t header[] = {0, payload->size >> 8,    payload->size & 0xff, type, flags, 0, 0,
                              0, type != FRAME_SETTINGS};
    buffer_append(out, header, sizeof(header));
    buffer_append(out, buffer_text(payload), payload->size);
}

void peer_add_settings(Buffer *out)
{
    add_frame(out, FRAME_SETTINGS, 0, &(Buffer){0});
}

void peer_add_headers(Buffer *out, const char *const headers[], bool ends)
{
    AUTO_BUFFER Buffer block = {0};
    for (size_t i = 0; headers[i]; i++) {
        size_t length = strnlen(headers[i], STRING_LIMIT);
        if (i % 2 == 0)
            buffer_add_char(&block, 0);
        buffer_add_char(&block, (char)length);
        buffer_append(&block, headers[i], length);
    }
    add_frame(out, FRAME_HEADERS, END_HEADERS | (ends ? END_STREAM : 0), &block);
}

void peer_add_body(Buffer *out, const Buffer *body, bool ends)
{
    AUTO_BUFFER Buffer data = {0};
    bool is_raw = *buffer_text(body) == '=';
    if (!is_raw)
        buffer_append(&data, (uint8_t[]){0, 0, 0, body->size >> 8, body->size & 0xff}, 5);
    buffer_append(&data, buffer_text(body) + is_raw, body->size - is_raw);
    add_frame(out, FRAME_DATA, ends ? END_STREAM : 0, &data);
}

static void make_grpc_reply(Buffer *out)
{
    AUTO_BUFFER Buffer status = {0};
    AUTO_BUFFER Buffer body = {0};
    if (!script_next(&status))
        buffer_add(&status, "12");
    AUTO_FREE char *message = script_next_text();
    (void)script_next(&body);
    peer_add_settings(out);
    peer_add_headers(out, ARGV(":status", "200"), false);
    peer_add_body(out, &body, false);
    peer_add_headers(out, ARGV("grpc-status", buffer_text(&status), "grpc-message", message), true);
}

static void make_http_reply(const char *request, Buffer *out)
{
    /* The token is kept from one input to the next, so it cannot be a piece. */
    if (text_after(request, "PUT /latest/api/token"))
        buffer_add(out, "HTTP/1.1 200 OK\n\ntoken");
    else if (!script_next(out))
        buffer_add(out, "HTTP/1.1 400 Bad Request\n\n");
    /* libcurl 7.88 reads freed memory if a reused handle's first header is a folded line. */
    for (size_t i = 1; i < out->size; i++) {
        if (out->data[i - 1] == '\n' && isblank((unsigned char)out->data[i]))
            out->data[i] = '_';
    }
}

static void answer(int listener, bool is_grpc)
{
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    AUTO_BUFFER Buffer reply = {0};
    char request[4096] = "";
    if (fd < 0 || read(fd, request, sizeof(request) - 1) <= 0)
        return;
    if (is_grpc)
        make_grpc_reply(&reply);
    else
        make_http_reply(request, &reply);
    (void)send(fd, buffer_text(&reply), reply.size, MSG_NOSIGNAL);
    (void)shutdown(fd, SHUT_WR);

    /* Closing with the request unread would reset the connection. */
    struct pollfd waiting[] = {{fd, POLLIN}, listeners[0], listeners[1]};
    while (poll(waiting, ARRAY_SIZE(waiting), -1) != 0 && waiting[0].revents &&
           read(fd, request, sizeof(request)) > 0)
        continue;
}

static void *serve(void *unused)
{
    for (;;) {
        if (poll(listeners, ARRAY_SIZE(listeners), -1) > 0)
            answer(listeners[listeners[1].revents != 0].fd, listeners[1].revents);
    }
    return unused;
}

static struct pollfd listen_at(const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0 && bind(fd, address, size) == 0 && listen(fd, 16) == 0);
    return (struct pollfd){fd, POLLIN};
}

void peer_start(void)
{
    struct sockaddr_in web = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un local = {AF_UNIX, PEER_SOCKET};
    pthread_t thread;
    jail_enter();
    listeners[0] = listen_at(&web, sizeof(web));
    listeners[1] = listen_at(&local, sizeof(local));
    jail_leave();
    REQUIRE(pthread_create(&thread, NULL, serve, NULL) == 0);
}
