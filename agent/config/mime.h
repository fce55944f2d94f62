/* One level of a MIME message, read as tolerantly as its meaning stays clear. */
#pragma once

#include "base/text.h"

/* A stretch of the message, which may hold any bytes. */
typedef struct MimeSpan {
    const char *data;
    size_t size;
    int line; /* on which it starts */
} MimeSpan;

/* Of a repeated header the first counts. Each text is NULL if it was not given. */
typedef struct MimeEntity {
    char *type; /* in lower case, without parameters */
    char *boundary;
    char *encoding; /* in lower case */
    MimeSpan body;
} MimeEntity;

/* Whether the text starts with headers, among them MIME-Version or Content-Type. */
bool mime_is_message(MimeSpan text);

/* The body starts after an empty line, or at the first line that cannot be a header. */
MimeEntity mime_read_entity(MimeSpan text);
void mime_entity_clear(MimeEntity *entity);
#define AUTO_MIME_ENTITY AUTO(mime_entity_clear)

typedef enum MimeDelimiter {
    MIME_NO_DELIMITER,
    MIME_NEXT_PART,
    MIME_LAST_DELIMITER,
} MimeDelimiter;

/* Gives the text up to the next delimiter, or to the end, and moves rest past both. */
MimeDelimiter mime_cut(MimeSpan *rest, const char *boundary, MimeSpan *ret);

/* The number of the first line that is a delimiter but for its indentation; 0 if there is none. */
int mime_find_indented_delimiter(MimeSpan text, const char *boundary);
bool mime_is_blank(MimeSpan text);
