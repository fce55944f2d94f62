/* Strings, a growing buffer and a list of strings. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* Two NULLs are equal. */
bool text_equal(const char *a, const char *b);
bool text_is_empty(const char *text);
bool text_is_ascii(const char *text);
/* Returns what follows the prefix, or NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space off both ends, in place, and returns text. */
char *text_trim(char *text);
/* Turns each run of control characters and blanks into one blank, in place. */
char *text_one_line(char *text);
/* In place. Returns text, which may be NULL. */
char *text_lower(char *text);
/* Puts a copy of value in *slot if that is NULL. */
void text_default(char **slot, const char *value);
/* Frees *slot and puts a copy of value, which may be NULL, there. */
void text_replace(char **slot, const char *value);
/* The whole text must be one decimal integer. */
bool text_to_int(const char *text, int64_t *ret);

/* Zeroed is empty. After any append, data ends in a NUL that size does not count. */
typedef struct Buffer {
    char *data;
    size_t size;
    size_t capacity;
} Buffer;

#define AUTO_BUFFER AUTO(buffer_clear)
void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_add(Buffer *buffer, const char *text);
void buffer_add_char(Buffer *buffer, char c);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* The content, or "" for an empty buffer. */
const char *buffer_text(const Buffer *buffer);
/* Hands the content, never NULL, to the caller and leaves the buffer empty. */
char *buffer_take(Buffer *buffer);
void buffer_clear(Buffer *buffer);

/* Zeroed is empty. A list with items ends in NULL, so it can serve as an argv. */
typedef struct StringList {
    char **items;
    size_t count;
} StringList;

#define AUTO_LIST AUTO(list_clear)
void list_add(StringList *list, const char *text);
/* The list takes over text. */
void list_adopt(StringList *list, char *text);
void list_printf(StringList *list, const char *format, ...) PRINTF_LIKE(2, 3);
bool list_contains(const StringList *list, const char *text);
/* Appends the non-empty pieces of text between any of the separators. */
void list_split(StringList *list, const char *text, const char *separators);
char *list_join(const StringList *list, const char *separator);
void list_sort(StringList *list);
void list_clear(StringList *list);
