/* Findings about input, each with its place, cause and fix. */
#pragma once

#include <stdio.h>

#include "format/json.h"

typedef struct Origin {
    const char *source; /* "user-data" or a path; NULL if there is no place */
    int part;           /* of a MIME message, from 1; 0 outside one */
    int line;           /* in the source, from 1; 0 if unknown */
    int file_line;      /* of the encoded or joined text, if line counts within that; else 0 */
} Origin;

typedef enum Severity {
    SEVERITY_WARNING,
    SEVERITY_ERROR,
} Severity;

typedef struct Diagnostic {
    Severity severity;
    char *code;
    char *message;
    char *fix;
    char *source;
    int part;
    int line;
    int file_line;
} Diagnostic;

typedef struct Diagnostics {
    Diagnostic *items;
    size_t count;
    const char *file; /* the FILE of a command, which stands for the source "user-data"; or NULL */
} Diagnostics;

/* "user-data, part 2, line 14", or "" without a source. The caller frees it. */
char *origin_describe(Origin origin);
/* Sets the members source, part, line and fileLine, leaving out those that the origin lacks. */
void origin_to_json(Origin origin, cJSON *object);
/* Points into object, which may be NULL. */
Origin origin_from_json(const cJSON *object);

/* The most findings of each severity that are kept. */
#define DIAGNOSTICS_LIMIT 200

/* Keeps a finding once, as one line of valid UTF-8 and of bounded length. */
void diagnostics_add(Diagnostics *diagnostics, Severity severity, const char *code, Origin origin,
                     const char *fix, const char *format, ...) PRINTF_LIKE(6, 7);
void diagnostics_vadd(Diagnostics *diagnostics, Severity severity, const char *code, Origin origin,
                      const char *fix, const char *format, va_list args) PRINTF_LIKE(6, 0);
void diagnostics_add_copy(Diagnostics *diagnostics, const Diagnostic *diagnostic);
/* From "cause; fix". */
void diagnostics_add_sentence(Diagnostics *diagnostics, Severity severity, const char *code,
                              const char *sentence);
/* NULL if there are only warnings. */
const Diagnostic *diagnostics_first_error(const Diagnostics *diagnostics);
/* "user-data, part 2, line 14: message". The caller frees it. */
char *diagnostic_describe(const Diagnostic *diagnostic);
/* With a file, each starts with "FILE:LINE:", as a compiler's do. */
void diagnostics_print(const Diagnostics *diagnostics, FILE *stream);
cJSON *diagnostics_to_json(const Diagnostics *diagnostics);
void diagnostics_clear(Diagnostics *diagnostics);
#define AUTO_DIAGNOSTICS AUTO(diagnostics_clear)
