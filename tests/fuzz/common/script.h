/*
 * An input as pieces between form feeds. The first names a reader, and the others are what that
 * reader is given, in turn: replies, files or the output of programs.
 */
#pragma once

#include "base/text.h"

typedef struct Reader {
    const char *name;
    void (*read)(void);
} Reader;

/* Runs, in the jail, the reader that the input names. */
void script_run(const uint8_t *data, size_t size, const Reader *readers, size_t count);
/* Appends the next piece, or returns false if there is none. Any thread may call it. */
bool script_next(Buffer *ret);
/* The next piece, or "". The caller frees it. */
char *script_next_text(void);
