/* A userData that is valid on each instance type of its pool: what every generator starts from. */
#pragma once

#include "config/load.h"

typedef struct Recipe {
    Config config;             /* all that a node will have, its scripts' settings included */
    Config own;                /* what the documents that gpuboot writes anew amount to */
    cJSON *document;           /* that as a GpuNode, without the pool */
    const char *document_text; /* an earlier one, whose layout is to stay; or NULL */
    cJSON *node_config;        /* the part of its spec that NodeConfigs gave, as it was written */
    Parts cloud_init_parts;    /* they are passed on as they are */
    bool names_types;          /* else config.pool has a default one */
    bool edits_class;          /* so the user's NodeConfigs are passed on too */
    const Facts *facts;        /* those that were given */
    Diagnostics *diagnostics;
} Recipe;

/* Returns whether the input is valid. inputs and options must outlive the recipe. */
bool recipe_load(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                 Diagnostics *diagnostics);
/* The same for an EC2NodeClass that stays. leaves_al2 makes what its scripts set part of the
 * GpuNode. */
bool recipe_load_class(const ConfigInputs *inputs, const LoadOptions *options, bool leaves_al2,
                       Recipe *ret, Diagnostics *diagnostics);
/* For an input that is a piece of a whole, and so need not be valid by itself. */
void recipe_load_unchecked(const ConfigInputs *inputs, const LoadOptions *options, Recipe *ret,
                           Diagnostics *diagnostics);
void recipe_clear(Recipe *recipe);
#define AUTO_RECIPE AUTO(recipe_clear)

/* Fails with the first reason why the GpuNode is invalid on the type. */
int recipe_try_type(const Recipe *recipe, const char *instance_type, Error *err);
/* Whether a document or an option gives one of these fields below `pool`, between blanks. */
bool recipe_gives_any(const Recipe *recipe, const char *fields);
/* Where the value at a path below spec came from. */
Origin recipe_origin(const Recipe *recipe, const char *path);

#define recipe_error(recipe, path, code, fix, ...)                                                 \
    diagnostics_add((recipe)->diagnostics, SEVERITY_ERROR, code, recipe_origin(recipe, path), fix, \
                    __VA_ARGS__)
#define recipe_warning(recipe, path, code, fix, ...)                                               \
    diagnostics_add((recipe)->diagnostics, SEVERITY_WARNING, code, recipe_origin(recipe, path),    \
                    fix, __VA_ARGS__)
