/* The layers around a text: base64, gzip, UTF-16, a byte order mark, CRLF and indentation. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The most bytes that gzip may give for one load, in all. */
#define UNWRAP_SIZE_LIMIT ((size_t)4 << 20)

/* Decodes data in place if all of it is base64, in lines that may be indented. */
bool unwrap_base64(Buffer *data);
void unwrap_quoted_printable(Buffer *data);

/*
 * Takes off the layers that data is seen to have (base64 only around text or another layer), in
 * place, and adds what gzip gave to *unpacked_size. Fails with -EINVAL, or -E2BIG past the limit.
 */
int unwrap_encodings(Buffer *data, size_t *unpacked_size, Error *err);

/* Removes a byte order mark and the indentation that all lines share. Says if there was any. */
bool unwrap_margin(Buffer *data);
void unwrap_line_ends(Buffer *data);
