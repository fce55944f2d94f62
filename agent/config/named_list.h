/* A list of mappings that parts union by their `name`, as models and checks are. */
#pragma once

#include "config/merge.h"

typedef struct NamedList {
    const char *noun;    /* "model" */
    const char *keys;    /* between blanks */
    const char *example; /* of an entry */
    const char *limit_fix;
    /* Sets in ret what the entry gives, besides its name. */
    void (*read)(Merge *merge, const YamlNode *entry, cJSON *ret);
} NamedList;

void named_list_read(Merge *merge, const Field *field, const YamlNode *node, const NamedList *kind);
/* The trimmed text, or NULL if it is absent or has been refused. The caller frees it. */
char *named_list_text(Merge *merge, const YamlNode *node, const char *what, FieldRule *wants);
/* The entry of that name in the spec's list, which gets one if it has none. NULL past the limit. */
cJSON *named_list_entry(Merge *merge, const YamlNode *node, const char *list, const char *name,
                        int limit, const char *limit_fix);
