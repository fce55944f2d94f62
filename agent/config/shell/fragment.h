/* What shell parts say about the node, as it is handed to the merge. */
#pragma once

#include "types/diagnostics.h"

/* A shell part, decoded, without a byte order mark or carriage returns. */
typedef struct ScriptPart {
    char *text;
    Origin origin; /* of its first line */
} ScriptPart;

/* Exactly one of spec and text is set. The list owns both. */
typedef struct Fragment {
    Origin origin; /* its source points into the script's own origin */
    cJSON *spec;   /* part of a GpuNode's spec, merged as leniently as a NodeConfig */
    char *text;    /* whole documents, such as a heredoc's; origin is the first line's */
} Fragment;

typedef struct Fragments {
    Fragment *items;
    size_t count;
} Fragments;
