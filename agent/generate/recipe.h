/* A userData that is valid on each instance type of its pool: what every generator starts from. */
#pragma once

#include "config/load.h"

typedef struct Recipe {
    Config config;          /* all that a node will have, its scripts' settings included */
    cJSON *document;        /* the GpuNode that its documents alone amount to, without the pool */
    cJSON *node_config;     /* the part of its spec that NodeConfigs gave, as it was written */
    Parts cloud_init_parts; /* they are passed on as they are */
    bool names_types;       /* else config.pool has a default one */
    const Facts *facts;     /* those that were given */
    Diagnostics *diagnostics;
} Recipe;

/* Returns whether the input is valid. inputs and options must outlive the recipe. */
bool recipe_load(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                 Diagnostics *diagnostics);
void recipe_clear(Recipe *recipe);
#define AUTO_RECIPE AUTO(recipe_clear)

/* Where the value at a path below spec came from. */
Origin recipe_origin(const Recipe *recipe, const char *path);

#define recipe_error(recipe, path, code, fix, ...)                                                 \
    diagnostics_add((recipe)->diagnostics, SEVERITY_ERROR, code, recipe_origin(recipe, path), fix, \
                    __VA_ARGS__)
#define recipe_warning(recipe, path, code, fix, ...)                                               \
    diagnostics_add((recipe)->diagnostics, SEVERITY_WARNING, code, recipe_origin(recipe, path),    \
                    fix, __VA_ARGS__)
