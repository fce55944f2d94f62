/* The part of GNU sed that scripts edit files with: one address, and a, i, c, d or s. */
#pragma once

#include "base/text.h"

typedef struct SedCall {
    Buffer script;
    const char *path; /* points into the arguments; NULL for standard input */
    bool in_place;
    bool extended;
} SedCall;

/* arguments end in NULL. False for an option that is not followed, or for several files. */
bool sed_read_call(char *const *arguments, SedCall *ret);
bool sed_edits_in_place(char *const *arguments);
/* In the units of shell_spend. */
size_t sed_cost(const SedCall *call, const char *input);
/* What sed would print, or NULL if that cannot be told. The caller frees it. */
char *sed_run(const SedCall *call, const char *input);

static inline void sed_call_clear(SedCall *call)
{
    buffer_clear(&call->script);
}
#define AUTO_SED AUTO(sed_call_clear)
