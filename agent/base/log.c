#include "base/log.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/file.h"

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

static void write_line(int priority, char *text)
{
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
    AUTO_FREE char *text = xasprintf("%s%s%s", err->message, err->fix[0] ? "; " : "", err->fix);
    write_line(LOG_ERR, text);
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
    AUTO_FREE char *line = xasprintf("\ngpuboot: %s\n", text_one_line(text));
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
