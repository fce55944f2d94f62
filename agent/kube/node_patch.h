/* What gpuboot wants of the Node, and the patch and events that get it there. No I/O. */
#pragma once

#include <time.h>

#include "format/json.h"

#define GPU_CONDITION "GpuNodeReady"
#define REPAIR_CONDITION "AcceleratedHardwareReady"

typedef enum NodeReason {
    REASON_UNCHANGED, /* the condition stays as the Node has it */
    REASON_READY,
    REASON_INSTALLING,
    REASON_PULLING_IMAGES,
    REASON_IMAGE_UNAVAILABLE,
    REASON_INSTALL_FAILED,
    REASON_GPU_UNHEALTHY,
} NodeReason;

/* Each object may be NULL. */
typedef struct NodeWish {
    NodeReason reason;
    char *message;
    bool repair;        /* a lasting failure also sets REPAIR_CONDITION */
    char *timeline;     /* for an annotation; NULL leaves that alone */
    cJSON *labels;      /* NULL leaves the labels alone */
    cJSON *capacity;    /* resource to count, as text */
    cJSON *allocatable; /* likewise */
    cJSON *warnings;    /* reason to message: each is recorded once a boot, as an event */
} NodeWish;

NodeWish node_wish_copy(const NodeWish *wish);
bool node_wish_equal(const NodeWish *a, const NodeWish *b);
void node_wish_clear(NodeWish *wish);
#define AUTO_WISH AUTO(node_wish_clear)

const char *node_reason_name(NodeReason reason);
bool node_reason_is_failure(NodeReason reason);

typedef enum NodeChange {
    NODE_UNCHANGED,
    NODE_PROGRESSED, /* only the figures in the condition's message, which need not hurry */
    NODE_UPDATED,
    NODE_TRANSITIONED, /* the condition says something new, which deserves an event */
} NodeChange;

/* Gives the patch, which the caller frees, unless the Node is as wished. */
NodeChange node_patch_make(const cJSON *node, const NodeWish *wish, time_t now, cJSON **ret_patch);

/* An Event about the Node. The same key gives the same name, so none can be recorded twice. */
cJSON *node_event_make(const char *node_name, const char *key, bool warning, const char *reason,
                       const char *message, time_t now);
