#include "state/console.h"

#include "base/file.h"
#include "base/log.h"
#include "state/files.h"

static void tell(const char *grade, const char *subject, const char *sentence)
{
    AUTO_FREE char *line =
        text_trim(text_one_line(xasprintf("%s %s: %s", grade, subject, sentence)));
    AUTO_FREE char *path = xasprintf(CONSOLE_PATH_PREFIX "%s", subject);
    AUTO_FREE char *last = file_read_text(path);
    Error ignored = {0};
    if (text_equal(last, line))
        return;
    log_console("%s", line);
    (void)file_write_text(path, line, 0644, &ignored);
}

void console_tell_failure(const char *subject, const char *sentence)
{
    tell("FAILED", subject, sentence);
}

void console_tell_warning(const char *subject, const char *sentence)
{
    tell("WARNING", subject, sentence);
}

void console_forget(const char *subject)
{
    AUTO_FREE char *path = xasprintf(CONSOLE_PATH_PREFIX "%s", subject);
    Error ignored = {0};
    (void)file_remove(path, &ignored);
}
