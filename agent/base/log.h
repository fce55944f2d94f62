/* One line a message on standard error, with its priority when that is the journal. */
#pragma once

#include "base/error.h"
#include "base/text.h"

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
/* Logs "cause; fix". */
void log_error(const Error *err);

/* Writes "gpuboot: " and one line to the serial console, which an owner reads without a login. */
void log_console(const char *format, ...) PRINTF_LIKE(1, 2);
/* fields are NAME=value entries, which only the journal keeps. */
void log_with_fields(bool is_error, const char *message, const StringList *fields);
