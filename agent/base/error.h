/* An error is a negative errno, a cause that callers prefix, and a fix the operator can apply. */
#pragma once

#include <errno.h>

#include "base/memory.h"

typedef struct Error {
    int code; /* negative errno */
    char message[1024];
    char fix[512];      /* empty if there is none yet */
    int asked_pause_ms; /* before another try, if the remote has sent Retry-After */
} Error;

void error_store(Error *err, int code, bool add_reason, const char *format, ...) PRINTF_LIKE(4, 5);
void error_store_prefix(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_store_fix(Error *err, bool replace, const char *format, ...) PRINTF_LIKE(3, 4);

/* The fix to show. For an error that has none, it is what usually mends that code. */
const char *error_remedy(const Error *err);

/* Always negative, in a form that the compiler and the analyzer can see through. */
static inline int error_code(const Error *err)
{
    return err->code < 0 ? err->code : -EIO;
}

/* Each of these gives the error's code, so that a caller can return it. */

/* Starts a new error. */
#define error_set(err, code, ...) (error_store(err, code, false, __VA_ARGS__), error_code(err))
/* The same, followed by ": " and the system's words for the code. */
#define error_errno(err, code, ...) (error_store(err, code, true, __VA_ARGS__), error_code(err))
/* Puts what was being done, and ": ", before the message. */
#define error_wrap(err, ...) (error_store_prefix(err, __VA_ARGS__), error_code(err))
/* Sets the fix. */
#define error_fix(err, ...) (error_store_fix(err, true, __VA_ARGS__), error_code(err))
/* Sets the fix unless a callee, which knew more, already has. */
#define error_default_fix(err, ...) (error_store_fix(err, false, __VA_ARGS__), error_code(err))
