/* A file with Karpenter's objects, whose values can be changed and written back into its text. */
#pragma once

#include "config/load.h"
#include "format/yaml.h"

typedef struct Manifest {
    const YamlNode *node; /* as it was read */
    cJSON *object;        /* as it is to be written */
    cJSON *list;          /* the array that has it */
    Origin origin;
} Manifest;

typedef struct Manifests {
    Manifest *items; /* with each `kind: List` opened */
    size_t count;
    cJSON *added; /* an array of objects that go at the end */
    Buffer text;
    char *json; /* the text as it was, if it is JSON */
    bool had_crlf;
    YamlNode documents;
    cJSON *wanted;
} Manifests;

/* Fails, and says nothing, unless the input is YAML with an object of Karpenter's. */
bool manifests_read(const ConfigInput *input, Manifests *ret);
bool manifest_has_kind(const Manifest *manifest, const char *kind);
/* Its object is NULL from then on. */
void manifests_remove(Manifests *manifests, Manifest *manifest);
/* The whole file, which the caller frees. ret_changes gets a line for each change. */
char *manifests_write(const Manifests *manifests, StringList *ret_changes,
                      Diagnostics *diagnostics);
void manifests_clear(Manifests *manifests);
#define AUTO_MANIFESTS AUTO(manifests_clear)
