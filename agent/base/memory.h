/* Allocation that exits on failure, and cleanup attributes. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

static inline void free_ref(void *ref)
{
    free(*(void **)ref);
}

static inline void close_ref(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* Calls function with the variable's address when it goes out of scope. */
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(free_ref)
#define AUTO_CLOSE AUTO(close_ref)

/* Moves a pointer or descriptor out of a variable that has a cleanup attribute. */
#define TAKE(pointer) ((__typeof__(pointer))take_ref(&(pointer)))
void *take_ref(void *ref);
int take_fd(int *fd);

/* Grows an array by one zeroed element and gives its address. */
#define ARRAY_APPEND(items, count)                                                                 \
    ((__typeof__(items))array_append(&(items), &(count), sizeof(*(items))))
void *array_append(void *items_ref, size_t *count, size_t item_size);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));
