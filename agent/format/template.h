/* The files under templates/ and units/, embedded at build time. */
#pragma once

#include <stddef.h>

#include "format/json.h"

typedef struct EmbeddedFile {
    const char *path;
    const char *text;
} EmbeddedFile;

/* Generated; ends with a NULL path. */
extern const EmbeddedFile embedded_files[];

typedef struct TemplateValue {
    const char *name;
    const char *text; /* already escaped for the file's format */
} TemplateValue;

/* path is as in the source tree: "units/gpuboot.service". An unknown one is a bug, and aborts. */
const char *template_text(const char *path);

/* Replaces each {{name}}, without looking into the values. The caller frees the result. */
char *template_render(const char *path, const TemplateValue *values, size_t count);
/* A template in YAML, as a tree. The caller frees it. */
cJSON *template_tree(const char *path);
