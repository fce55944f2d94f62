/* Lookups in objects with thousands of members, which cJSON would search one by one. */
#pragma once

#include <cjson/cJSON.h>

#include "base/text.h"

/*
 * Zeroed is empty. It serves any number of objects. Until it is cleared, an object that it was
 * asked about must stay, and may gain or lose members only through it.
 */
typedef struct JsonIndex {
    void *tree;
    size_t long_searches;
    cJSON *replaced; /* old values, whose addresses the tree may still hold */
} JsonIndex;

/* These do what json_member, json_set and json_merge do. The second gives the member. */
cJSON *json_index_find(JsonIndex *index, const cJSON *object, const char *key);
cJSON *json_index_set(JsonIndex *index, cJSON *object, const char *key, cJSON *value);
void json_index_merge(JsonIndex *index, cJSON *base, const cJSON *over);

void json_index_clear(JsonIndex *index);
#define AUTO_JSON_INDEX AUTO(json_index_clear)
