/* The options of `generate` and `accept` that stand for fields of the document's pool section. */
#pragma once

#include "cli/arguments.h"
#include "format/json.h"

/* Which kinds of `generate` take an option, and whether `accept` does. */
typedef enum PoolOptionUsers {
    FOR_USER_DATA = 1 << 0,
    FOR_KARPENTER = 1 << 1,
    FOR_LAUNCH_TEMPLATE = 1 << 2,
    FOR_DEVICE_PLUGIN = 1 << 3,
    FOR_CLUSTER = 1 << 4,
    FOR_TERRAFORM = 1 << 5,
    FOR_EKSCTL = 1 << 6,
    FOR_ACCEPTANCE = 1 << 7,
    FOR_GROUPS = FOR_LAUNCH_TEMPLATE | FOR_TERRAFORM | FOR_EKSCTL,
    FOR_POOLS = FOR_KARPENTER | FOR_GROUPS,
    FOR_LAUNCHES = FOR_POOLS | FOR_ACCEPTANCE,
    FOR_NODES = FOR_LAUNCHES | FOR_USER_DATA,
} PoolOptionUsers;

#define POOL_OPTION_COUNT 27

/* What the command line gave, by the option's place in the table. */
typedef struct PoolOptions {
    StringList values[POOL_OPTION_COUNT];
    bool flags[POOL_OPTION_COUNT];
} PoolOptions;

/* Appends the rows that one kind takes, which fill given when they are parsed. */
void pool_options_add(PoolOptions *given, PoolOptionUsers user, Option **options, size_t *count);
/* The name of an option whose value is empty, as an unset shell variable makes it; or NULL. */
const char *pool_options_find_empty(const PoolOptions *given);
/* For LoadOptions.overrides. The caller frees it. */
cJSON *pool_options_overrides(const PoolOptions *given);
void pool_options_clear(PoolOptions *given);
#define AUTO_POOL_OPTIONS AUTO(pool_options_clear)
