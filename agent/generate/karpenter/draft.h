/* One of Karpenter's objects while it is written: a new one, or one that the user has. */
#pragma once

#include "generate/recipe.h"

typedef struct Draft {
    const Recipe *recipe;
    cJSON *object;
    bool is_new;     /* so it gets the pool's defaults too */
    bool keeps_pool; /* no field of the pool is meant for it */
    Origin origin;   /* of the user's object */
} Draft;

/* Appends an object that has no more than its name. */
Draft draft_new(const Recipe *recipe, const char *api_version, const char *kind, const char *name,
                cJSON *objects);
const char *draft_name(const Draft *draft);
bool draft_is_v1beta1(const Draft *draft);
/* Whether the value of a field below `pool` is to be written. */
bool draft_takes(const Draft *draft, const char *field);
/* Sets a member of the object at path, unless the user's has another value: then it warns. */
void draft_fill(const Draft *draft, const char *path, const char *key, const cJSON *value);

#define draft_warning(draft, code, fix, ...)                                                       \
    diagnostics_add((draft)->recipe->diagnostics, SEVERITY_WARNING, code, (draft)->origin, fix,    \
                    __VA_ARGS__)
