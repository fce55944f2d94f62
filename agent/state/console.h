/* Failures for the serial console, which people read: a line is not repeated. */
#pragma once

/* Writes "FAILED subject: " and "cause; fix", unless that was the last line about this subject. */
void console_tell_failure(const char *subject, const char *sentence);
/* The same with "WARNING". */
void console_tell_warning(const char *subject, const char *sentence);
/* The next failure is news, even if it is the same. */
void console_forget(const char *subject);
