#include "base/version.h"

#include <ctype.h>

#include "base/process.h"
#include "base/text.h"

#define MAX_PARTS 4

/* Gives what follows the numeric parts. */
static const char *split(const char *version, long parts[MAX_PARTS], int *ret_count)
{
    const char *rest = version ? version + (*version == 'v') : "";
    int count = 0;

    memset(parts, 0, MAX_PARTS * sizeof(*parts));
    for (const char *next = rest; count < MAX_PARTS && isdigit((unsigned char)*next);) {
        char *end;
        parts[count++] = strtol(next, &end, 10);
        rest = end;
        next = *end == '.' ? end + 1 : "";
    }
    *ret_count = count;
    return rest;
}

static int compare_parts(const char *a, const char *b, int count)
{
    for (int i = 0; i < count; i++) {
        long left = version_part(a, i), right = version_part(b, i);
        if (left != right)
            return left < right ? -1 : 1;
    }
    return 0;
}

long version_part(const char *version, int index)
{
    long parts[MAX_PARTS];
    int count;

    split(version, parts, &count);
    return index < count ? parts[index] : 0;
}

int version_compare(const char *a, const char *b)
{
    return compare_parts(a, b, MAX_PARTS);
}

bool version_at_least(const char *version, const char *minimum)
{
    return version_compare(version, minimum) >= 0;
}

static const char *bound_of(const char *request)
{
    const char *bound = text_after(request, ">=");
    return bound ? bound + strspn(bound, " ") : NULL;
}

bool version_request_is_valid(const char *request)
{
    const char *bound = bound_of(request);
    long parts[MAX_PARTS];
    int count;

    return !*split(bound ? bound : request, parts, &count) && count > 0;
}

bool version_satisfies(const char *version, const char *request)
{
    if (text_is_empty(request))
        return true;
    if (text_is_empty(version))
        return false;

    const char *bound = bound_of(request);
    if (bound)
        return version_at_least(version, bound);

    long parts[MAX_PARTS];
    int count;
    split(request, parts, &count);
    return count > 0 && compare_parts(version, request, count) == 0;
}

char *version_find(const char *text)
{
    while (text && *(text += strcspn(text, "0123456789"))) {
        size_t run = strspn(text, "0123456789."), length = run;
        while (text[length - 1] == '.')
            length--;
        if (memchr(text, '.', length))
            return xstrndup(text, length);
        text += run;
    }
    return NULL;
}

char *version_of_program(const char *program, int64_t deadline_ms)
{
    AUTO_BUFFER Buffer output = {0};
    Error ignored = {0};
    Command command = {ARGV(program, "--version"), .output = &output, .deadline_ms = deadline_ms};
    return process_run(&command, &ignored) < 0 ? NULL : version_find(buffer_text(&output));
}
