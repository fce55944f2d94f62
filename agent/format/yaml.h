/* YAML 1.1, as Kubernetes reads it, with line numbers and limits; and YAML to write. */
#pragma once

#include "format/json.h"

#define YAML_DEPTH_LIMIT 32
/* These two count what an alias stands for each time it is used. */
#define YAML_VALUE_LIMIT 10000
#define YAML_TEXT_LIMIT ((size_t)4 << 20)

typedef enum YamlKind {
    YAML_KIND_NULL,
    YAML_KIND_SCALAR,
    YAML_KIND_LIST,
    YAML_KIND_MAP,
} YamlKind;

/* Both count from 0 in the text that was read, the column in characters. */
typedef struct YamlMark {
    size_t line;
    size_t column;
} YamlMark;

/* Where a node was written. One that an alias or "<<" brought in has no place. */
typedef struct YamlPlace {
    bool is_known;
    bool is_flow; /* a list in [] or a map in {} */
    YamlMark key;
    YamlMark start;
    YamlMark end;
} YamlPlace;

/* Aliases and "<<" keys are expanded. A key that is repeated in a map stands there twice. */
typedef struct YamlNode {
    YamlKind kind;
    int line;      /* of its key, if it has one */
    char *key;     /* for a member of a map */
    char *text;    /* a scalar as it was written, so that 12.20 keeps its zero */
    bool quoted;   /* the scalar is text whatever it looks like */
    int body_line; /* where the text of a "|" block starts; else 0 */
    char *tag;     /* one of the author's own, such as "!Sub" */
    YamlPlace place;
    struct YamlNode *items;
    size_t count;
} YamlNode;

/* What has been read so far. One that is shared applies the limits to several texts together. */
typedef struct YamlUsage {
    size_t values;
    size_t text_size;
    size_t value_limit; /* 0 stands for YAML_VALUE_LIMIT */
} YamlUsage;

/*
 * ret becomes a list of the documents that are not empty; after an error, of those before it.
 * Fails with -EINVAL, or -E2BIG past a limit, and sets ret_line.
 */
int yaml_read(const char *text, int first_line, YamlUsage *usage, YamlNode *ret, int *ret_line,
              Error *err);
/* Whether a no-break space, as web pages have, stands where YAML's syntax needs a blank. */
bool yaml_has_false_blank(const char *text);
#define YAML_FALSE_BLANK_FIX "replace each no-break space (U+00A0) with an ordinary one"
void yaml_clear(YamlNode *node);
#define AUTO_YAML AUTO(yaml_clear)

/* The last member with this key. These take NULL, and give it for what is absent. */
const YamlNode *yaml_member(const YamlNode *map, const char *key);
const char *yaml_text(const YamlNode *node);
/* A null, however it is spelled, reads as "". */
const char *yaml_text_or_empty(const YamlNode *node);

/* What a scalar says, whether it is quoted or not. */
bool yaml_bool(const YamlNode *node, bool *ret);
bool yaml_int(const YamlNode *node, int64_t *ret);
bool yaml_number(const YamlNode *node, double *ret);

/* Bare scalars take their YAML 1.1 types. An integer too long for a double is a raw item. */
cJSON *yaml_to_json(const YamlNode *node);
/* Every node gets the same line. */
YamlNode yaml_from_json(const cJSON *json, int line);

/* One document, in block style, with text quoted where needed. The caller frees it. */
char *yaml_format(const cJSON *json);
/* The same on one line, with no line end, as it may stand inside [] or {}. */
char *yaml_format_inline(const cJSON *json);
