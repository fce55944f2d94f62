/* A warning is a file PREFIX REASON.STEP.DIGEST that holds its text. 0.1.0's is PREFIX REASON. */
#include "state/warnings.h"

#include "base/codec.h"
#include "base/file.h"
#include "base/log.h"
#include "state/files.h"

static _Thread_local const char *running_step;
static _Thread_local StringList repeated;

static void publish(const char *reason, const char *step, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

static void publish(const char *reason, const char *step, const char *format, va_list args)
{
    AUTO_FREE char *text = xvasprintf(format, args);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), digest);
    AUTO_FREE char *path =
        xasprintf(WARNING_PATH_PREFIX "%s.%s.%.8s", reason, step ? step : "", digest);
    Error ignored = {0};
    if (step)
        list_add(&repeated, path);
    if (file_write_text(path, text, 0644, &ignored) != 0)
        log_warning("%s", text);
}

void warning_publish(const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    publish(reason, running_step, format, args);
    va_end(args);
}

void warning_record(const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    publish(reason, NULL, format, args);
    va_end(args);
}

void warnings_begin_step(const char *step)
{
    running_step = step;
}

void warnings_end_step(bool passed)
{
    AUTO_LIST StringList paths = {0};
    Error ignored = {0};
    /* A step that has failed may not have got as far as the warning. */
    if (passed)
        file_find(&paths, WARNING_PATH_PREFIX "*.%s.*", running_step);
    for (size_t i = 0; i < paths.count; i++) {
        if (!list_contains(&repeated, paths.items[i]))
            (void)file_remove(paths.items[i], &ignored);
    }
    list_clear(&repeated);
    running_step = NULL;
}

void warnings_read(Diagnostics *ret)
{
    AUTO_LIST StringList paths = {0};
    file_find(&paths, WARNING_PATH_PREFIX "*");
    for (size_t i = 0; i < paths.count; i++) {
        const char *name = text_after(paths.items[i], WARNING_PATH_PREFIX);
        AUTO_FREE char *reason = xstrndup(name, strcspn(name, "."));
        AUTO_FREE char *text = file_read_text(paths.items[i]);
        if (text)
            diagnostics_add_sentence(ret, SEVERITY_WARNING, reason, text);
    }
}
