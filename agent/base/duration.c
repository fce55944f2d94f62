#include "base/duration.h"

#include "base/text.h"

/* Go keeps nanoseconds in 64 bits. */
#define LONGEST_MS 9.2e12

typedef struct Unit {
    const char *name;
    double ms;
} Unit;

/* "ms" stands before "m", which it starts with. */
static const Unit units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1},
                             {"s", 1e3},   {"m", 6e4},   {"h", 3.6e6}};

/* Adds one number and its unit, and returns what follows them, or NULL. */
static const char *add_term(const char *text, double *total_ms)
{
    size_t length = strspn(text, "0123456789.");
    char *end = NULL;
    double number = strtod(text, &end);
    if (length == 0 || end != text + length)
        return NULL;

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        const char *rest = text_after(end, units[i].name);
        if (rest) {
            *total_ms += number * units[i].ms;
            return rest;
        }
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *ret_ms)
{
    bool negative = *text == '-';
    if (negative || *text == '+')
        text++;

    double total_ms = 0;
    if (!text_equal(text, "0")) {
        do
            text = add_term(text, &total_ms);
        while (text && *text);
    }
    if (!text || total_ms > LONGEST_MS)
        return false;
    *ret_ms = (int64_t)(negative ? -total_ms : total_ms);
    return true;
}
