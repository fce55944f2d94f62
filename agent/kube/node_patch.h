/* What gpuboot wants of the Node, and the patch and events that get it there. No I/O. */
#pragma once

#include <time.h>

#include "types/verdict.h"

#define GPU_CONDITION "GpuNodeReady"
#define VERSION_LABEL "gpuboot/version"
#define TIMELINE_ANNOTATION "gpuboot/timeline"
#define REPAIR_CONDITION "AcceleratedHardwareReady"

/* Each object may be NULL. */
typedef struct NodeWish {
    Readiness readiness; /* if unknown, the condition stays as the Node has it */
    char *reason;
    char *message;
    bool repair;         /* a lasting failure also sets REPAIR_CONDITION */
    bool delays_repair;  /* but not yet */
    const char *version; /* for a label that is set whatever becomes of the others; not owned */
    char *timeline;      /* for an annotation; NULL leaves that alone */
    cJSON *labels;       /* NULL leaves the labels alone */
    cJSON *capacity;     /* resource to count, as text */
    cJSON *allocatable;  /* likewise */
    cJSON *warnings;     /* diagnostics: each is recorded once a boot, as an event */
} NodeWish;

NodeWish node_wish_copy(const NodeWish *wish);
bool node_wish_equal(const NodeWish *a, const NodeWish *b);
void node_wish_clear(NodeWish *wish);
#define AUTO_WISH AUTO(node_wish_clear)

typedef enum NodeChange {
    NODE_UNCHANGED,
    NODE_PROGRESSED, /* only the figures in the condition's message, which need not hurry */
    NODE_UPDATED,
    NODE_TRANSITIONED, /* the condition says something new, which deserves an event */
} NodeChange;

/* Gives the patch, which the caller frees, unless the Node is as wished. */
NodeChange node_patch_make(const cJSON *node, const NodeWish *wish, time_t now, cJSON **ret_patch);

/*
 * The patch that takes gpuboot's conditions and annotations away, and unless keeps_labels is set,
 * the labels that it has added to the user's. The caller frees it.
 */
cJSON *node_patch_withdraw(const cJSON *node, bool keeps_labels, const cJSON *users_labels);

/* An Event about the Node. The same key gives the same name, so none can be recorded twice. */
cJSON *node_event_make(const char *node_name, const char *key, bool warning, const char *reason,
                       const char *message, time_t now);
