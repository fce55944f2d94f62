#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("gpuboot: out of memory; free some, or use a larger instance type\n", stderr);
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *take_ref(void *ref)
{
    void *pointer = *(void **)ref;
    *(void **)ref = NULL;
    return pointer;
}

int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

void *array_append(void *items_ref, size_t *count, size_t item_size)
{
    char **items = items_ref;

    /* The capacity is the count rounded up to a power of two, so it need not be stored. */
    if ((*count & (*count - 1)) == 0)
        *items = checked(reallocarray(*items, *count ? *count * 2 : 1, item_size));
    return memset(*items + (*count)++ * item_size, 0, item_size);
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}
