/* Splits userData into its parts, each decoded and sorted by who reads it. */
#pragma once

#include "types/diagnostics.h"

#define NODEADM_TYPE "application/node.eks.aws"
#define GPUBOOT_TYPE "application/vnd.gpuboot"
/* Starts a NodeConfig that `generate` adds to the user's, so that the next run replaces it. */
#define GENERATED_MARK "# Written by gpuboot generate.\n"
#define PARTS_COUNT_LIMIT 256
#define PARTS_DEPTH_LIMIT 8

typedef enum PartKind {
    PART_DOCUMENTS, /* YAML or JSON for gpuboot; all the others are cloud-init's */
    PART_SCRIPT,
    PART_CLOUD_CONFIG,
    PART_OTHER,
} PartKind;

typedef struct Part {
    PartKind kind;
    char *text;     /* with plain line ends and no margin */
    Origin origin;  /* of its first line; in a part that was encoded, lines count from 1 */
    char *type;     /* NULL if it is for cloud-init to tell from the text */
    bool is_binary; /* it goes on after a NUL */
} Part;

typedef struct Parts {
    Part *items;
    size_t count;
} Parts;

/* Appends what can be read, and returns false if something could not. */
bool parts_split(const Buffer *data, Origin start, size_t *unpacked_size, Parts *ret,
                 Diagnostics *diagnostics);
void parts_clear(Parts *parts);
#define AUTO_PARTS AUTO(parts_clear)

/* Whether a file of this name counts when its folder is a source. */
bool config_file_name(const char *name);
