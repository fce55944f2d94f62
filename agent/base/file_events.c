#include "base/file_events.h"

#include <poll.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/file.h"

int file_events_open(const char *directory, Error *err)
{
    const uint32_t events = IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_CLOSE_WRITE | IN_DELETE;

    if (file_make_directory(directory, err) < 0)
        return error_code(err);

    AUTO_CLOSE int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0 || inotify_add_watch(fd, directory, events) < 0) {
        (void)error_errno(err, -errno, "watch %s", directory);
        return error_fix(err, "raise fs.inotify.max_user_instances and max_user_watches");
    }
    return take_fd(&fd);
}

/* A temporary file is no news. A process that cannot finish one would otherwise wake itself. */
static bool take_news(int fd)
{
    _Alignas(struct inotify_event) char events[4096];
    bool is_news = false;
    for (ssize_t size; (size = read(fd, events, sizeof(events))) > 0;) {
        const struct inotify_event *event = NULL;
        for (char *at = events; at < events + size; at += sizeof(*event) + event->len) {
            event = (const struct inotify_event *)at;
            is_news |= event->len == 0 || event->name[0] != '.';
        }
    }
    return is_news;
}

bool file_events_wait(int fd, int64_t deadline_ms)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(&watched, 1, clock_left_ms(deadline_ms))) > 0) {
        if (take_news(fd))
            return true;
    }
    return false;
}

int file_events_await(const char *path, int64_t deadline_ms, Error *err)
{
    if (file_exists(path))
        return 0;

    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int fd = file_events_open(parent, err);
    if (fd < 0)
        return fd;
    while (!file_exists(path)) {
        if (clock_left_ms(deadline_ms) == 0 || !file_events_wait(fd, deadline_ms))
            return error_set(err, -ETIMEDOUT, "%s did not appear in time", path);
    }
    return 0;
}
