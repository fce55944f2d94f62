#include "base/log.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/redact.h"

#define CONSOLE_PATIENCE_MS (2 * SECOND_MS)

/* Children inherit JOURNAL_STREAM, so it counts only if it names our own standard error. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(stream, ours);
}

static void write_line(int priority, const char *raw)
{
    AUTO_FREE char *text = redact_urls(raw);
    const char *label = priority == LOG_WARNING ? "warning: " : "";

    text_one_line(text);
    AUTO_FREE char *line = stderr_is_journal() ? xasprintf("<%d>%s%s\n", priority, label, text)
                                               : xasprintf("gpuboot: %s%s\n", label, text);
    /* One write, so that the lines of concurrent steps do not mix. */
    (void)file_write_all(STDERR_FILENO, line, strlen(line));
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    write_line(LOG_INFO, text);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    write_line(LOG_WARNING, text);
}

void log_error(const Error *err)
{
    AUTO_FREE char *text = xasprintf("%s; %s", err->message, error_remedy(err));
    write_line(LOG_ERR, text);
}

void log_with_fields(bool is_error, const char *message, const StringList *fields)
{
    int priority = is_error ? LOG_ERR : LOG_INFO;
    if (!stderr_is_journal()) {
        write_line(priority, message);
        return;
    }
    AUTO_FREE char *text = text_one_line(redact_urls(message));
    AUTO_LIST StringList entries = {0};
    list_printf(&entries, "MESSAGE=%s", text);
    list_printf(&entries, "PRIORITY=%d", priority);
    list_add(&entries, "SYSLOG_IDENTIFIER=gpuboot");
    for (size_t i = 0; i < fields->count; i++)
        list_add(&entries, fields->items[i]);

    AUTO_FREE struct iovec *vector = xcalloc(entries.count, sizeof(*vector));
    for (size_t i = 0; i < entries.count; i++)
        vector[i] = (struct iovec){entries.items[i], strlen(entries.items[i])};
    if (sd_journal_sendv(vector, (int)entries.count) < 0)
        write_line(priority, message);
}

void log_console(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);

    /* Non-blocking, since a serial line that is held up must not hold up the boot. */
    AUTO_CLOSE int fd =
        open("/dev/console", O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;

    /* The first newline ends a login prompt or a status line of systemd's. */
    AUTO_FREE char *clean = redact_urls(text);
    AUTO_FREE char *line = xasprintf("\ngpuboot: %s\n", text_one_line(clean));
    int64_t deadline_ms = clock_now_ms() + CONSOLE_PATIENCE_MS;
    for (const char *rest = line; *rest && clock_now_ms() < deadline_ms;) {
        ssize_t written = write(fd, rest, strlen(rest));
        if (written > 0)
            rest += written;
        else if (errno == EAGAIN || errno == EINTR)
            clock_sleep_ms(10);
        else
            return;
    }
}
