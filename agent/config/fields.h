/* Every field of the document. This one table drives the reader, the JSON Schema, the reference in
 * the manual, and what a change does on a node that has joined. */
#pragma once

#include "config/field_rules.h"
#include "format/json.h"

#define GPU_NODE_VERSION "gpuboot/v1"
#define NODE_CONFIG_VERSION "node.eks.aws/v1alpha1"

typedef enum FieldType {
    FIELD_SECTION,
    FIELD_TEXT,
    FIELD_BOOL,
    FIELD_INT,
    FIELD_CHOICE,
    FIELD_TEXT_LIST,
    FIELD_INT_LIST,
    FIELD_TEXT_OR_LIST,
    FIELD_OBJECT,
    FIELD_TOML,
    FIELD_ENVIRONMENT,
    FIELD_KUBELET_CONFIG,
    FIELD_KUBELET_NUMBER,
    FIELD_FLAGS,
    FIELD_LABELS,
    FIELD_TAINTS,
    FIELD_IMAGES,
    FIELD_MODELS,
    FIELD_CHECKS,
    FIELD_SHARED_RESOURCES,
    FIELD_TAGS,
} FieldType;

/* What a change does on a node that has joined. boot/change_rules.c decides. */
typedef enum LiveChange {
    LIVE_BY_FIELD, /* a section, whose fields each say it */
    LIVE_APPLIED,
    LIVE_KUBELET,
    LIVE_KUBELET_SETTINGS,
    LIVE_CONTAINERD,
    LIVE_SERVICES,
    LIVE_TOOLKIT,
    LIVE_DRIVER,
    LIVE_CLUSTER,
    LIVE_TAINTS,
    LIVE_AT_BOOT,
    LIVE_AT_LAUNCH,
    LIVE_NEVER,
    LIVE_IDLE_GPUS,
    LIVE_CHANGE_COUNT,
} LiveChange;

typedef struct Field {
    const char *path; /* below spec */
    FieldType type;
    LiveChange live;
    const char *help;      /* whole sentences */
    const char *preset;    /* the value that leaving it out stands for, if there is one */
    const char *otherwise; /* else what is taken in its place, if anything */
    bool in_node_config;
    const char *choices; /* between blanks */
    int64_t min;
    int64_t max;
    FieldRule *wants;
} Field;

/* A section stands before its fields. */
extern const Field config_fields[];
extern const size_t config_field_count;

/* As a sentence; NULL for LIVE_BY_FIELD. */
const char *live_change_describe(LiveChange live);

const Field *field_find(const char *path);
/* The last part of the field's path. */
const char *field_name(const Field *field);
/* section is a path, or "" for spec itself. */
bool field_is_in(const Field *field, const char *section);
/* Puts a section into the table's order, so that the same settings always print alike. */
void fields_sort(cJSON *section, const char *path);
