/* The spec that a load's documents are merged into, and what their readers share. */
#pragma once

#include "config/fields.h"
#include "config/load_options.h"
#include "config/shell/effects.h"
#include "format/json_index.h"
#include "format/yaml.h"

/* Flags and fields of a newer kubelet than this are passed on with a warning. */
#define NEWEST_KNOWN_KUBELET "1.36"

typedef struct Merge {
    const LoadOptions *options;
    Diagnostics *diagnostics;
    cJSON *spec;
    cJSON *origins;
    cJSON *empty_fields;   /* the origins of text fields that were given as "" or null */
    cJSON *refused_fields; /* by path */
    YamlUsage usage;
    Origin document; /* the one being read */
    bool strict;     /* it is a GpuNode, where an unknown key is an error */
    bool node_config;
    bool finished; /* by spec_finish */
    /* Until then, origins and the objects that input can make large change only through this. */
    JsonIndex index;
    cJSON *containerd; /* the parts' TOML, which spec_finish writes out */
    bool containerd_is_merged;
    const YamlNode *sorted_map; /* the large map that merge_is_shadowed saw last */
    const YamlNode **sorted_members;
    ScriptEffects effects;
    int64_t volume_mib_s; /* of the fastest volume in the class or launch template; else 0 */
} Merge;

/* Frees what only the merge needed: not the spec, the origins or the two sets of fields. */
void merge_clear(Merge *merge);

Origin merge_origin(const Merge *merge, const YamlNode *node);
/* path is below spec. Gives the origin of the value, or else of its section or nothing. */
Origin merge_origin_of(const Merge *merge, const char *path);
/* Records where a value came from, and gives that record. */
cJSON *merge_note_origin(Merge *merge, const YamlNode *node, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The object that holds the field at path, made if need be. */
cJSON *merge_parent(Merge *merge, const char *path);
/* Takes over value. */
void merge_set(Merge *merge, const char *path, const YamlNode *node, cJSON *value);
const char *merge_kubelet_version(const Merge *merge);
bool merge_knows_kubelet(const Merge *merge);
/* From 2.2 on, containerd reads /etc/containerd/conf.d without being told to. */
bool merge_may_import_conf_d(const Merge *merge);

#define merge_error(merge, node, code, fix, ...)                                                   \
    diagnostics_add((merge)->diagnostics, SEVERITY_ERROR, code, merge_origin(merge, node), fix,    \
                    __VA_ARGS__)
#define merge_warning(merge, node, code, fix, ...)                                                 \
    diagnostics_add((merge)->diagnostics, SEVERITY_WARNING, code, merge_origin(merge, node), fix,  \
                    __VA_ARGS__)

/* Reports that the value called name is not what is wanted. */
void merge_refuse(Merge *merge, const YamlNode *node, const char *name, const char *wanted);
/* Such a field looks absent, which must not be reported as well. */
bool merge_was_refused(const Merge *merge, const char *path);
/* Whether the node is of that kind. Any other kind but null is refused. */
bool merge_expect(Merge *merge, const YamlNode *node, YamlKind kind, const char *name);
/* The choice in its right spelling, or NULL after refusing it. The caller frees it. */
char *merge_choice(Merge *merge, const YamlNode *node, const char *name, const char *choices);
/* Reports a member that is none of the known keys. elsewhere is a path that has this key. */
void merge_unknown_key(Merge *merge, const YamlNode *member, const char *section, const char *known,
                       const char *elsewhere);
/* Reports each member that is none of the known keys. */
void merge_check_keys(Merge *merge, const YamlNode *map, const char *section, const char *known);
/* Whether a later member of map has the same key, which is then reported. For use
 * within spec_merge. */
bool merge_is_shadowed(Merge *merge, const YamlNode *map, const YamlNode *member);
