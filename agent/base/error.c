#include "base/error.h"

#include <stdio.h>
#include <string.h>

/* The end of a message is its root cause, so a long one loses its middle. */
static void set_message(Error *err, const char *text)
{
    size_t length = strlen(text);
    int head = sizeof(err->message) / 3;
    size_t tail = sizeof(err->message) - (size_t)head - sizeof(" ... ");

    if (length < sizeof(err->message))
        memcpy(err->message, text, length + 1);
    else
        snprintf(err->message, sizeof(err->message), "%.*s ... %s", head, text,
                 text + length - tail);
}

void error_store(Error *err, int code, bool add_reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);

    char reason[128];
    AUTO_FREE char *with_reason =
        add_reason ? xasprintf("%s: %s", text, strerror_r(-code, reason, sizeof(reason))) : NULL;
    set_message(err, with_reason ? with_reason : text);
    err->code = code < 0 ? code : -EIO;
    err->fix[0] = '\0';
    err->asked_pause_ms = 0;
}

void error_store_prefix(Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *prefix = xvasprintf(format, args);
    va_end(args);

    AUTO_FREE char *text = xasprintf("%s: %s", prefix, err->message);
    set_message(err, text);
}

void error_store_fix(Error *err, bool replace, const char *format, ...)
{
    if (err->fix[0] && !replace)
        return;

    va_list args;
    va_start(args, format);
    AUTO_FREE char *fix = xvasprintf(format, args);
    va_end(args);
    snprintf(err->fix, sizeof(err->fix), "%s", fix);
}

const char *error_remedy(const Error *err)
{
    if (err->fix[0])
        return err->fix;
    switch (-err->code) {
    case ENOENT:
        return "put what it names on the machine";
    case EACCES:
    case EPERM:
        return "run as root";
    case ENOSPC:
    case EDQUOT:
        return "free some space or use a larger volume";
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return "stop what uses up the machine's memory or open files";
    default:
        return "correct what it names and try again; on a node, 'gpuboot doctor' may say more";
    }
}
