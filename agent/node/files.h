/* Files that have been decided on, and the one way to put them in place. */
#pragma once

#include <sys/types.h>

#include "format/json.h"

/* In each unit file that gpuboot writes, so that it can tell them from the image's own. */
#define WRITTEN_BY_GPUBOOT "# Written by gpuboot"

typedef enum NodeFileKind {
    NODE_FILE_TEXT,
    NODE_FILE_JSON, /* left alone if it already means the same */
    NODE_FILE_LINK,
    NODE_FILE_ABSENT,
    NODE_FILE_ABSENT_IF_OURS,
} NodeFileKind;

typedef struct NodeFile {
    NodeFileKind kind;
    char *path;
    char *content; /* for a link, its target */
    mode_t mode;
    bool kept;      /* a script's version of it stands */
    bool has_edits; /* the content takes in a script's version */
} NodeFile;

typedef struct NodeFiles {
    NodeFile *items;
    size_t count;
} NodeFiles;

/* Takes over content. The mode is 0644 until the caller changes it. */
NodeFile *node_files_add(NodeFiles *files, NodeFileKind kind, const char *path, char *content);
NodeFile *node_files_add_json(NodeFiles *files, const char *path, const cJSON *json);
/* A unit from its template, whose one value is the path of a program. */
void node_files_add_unit(NodeFiles *files, const char *path, const char *template, const char *name,
                         const char *program);
NodeFile *node_files_find(const NodeFiles *files, const char *path);
/* Returns how many changed. root may be NULL. */
int node_files_write(const NodeFiles *files, const char *root, Error *err);
/* Starts the unit that reads these files, or restarts it if it is older than one of them. */
int node_files_bring_up(const NodeFiles *files, const char *unit, int64_t deadline_ms, Error *err);
void node_files_clear(NodeFiles *files);
#define AUTO_NODE_FILES AUTO(node_files_clear)

/* One word of a unit file, in double quotes. The caller frees it. */
char *unit_quote(const char *text);
