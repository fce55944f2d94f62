/* Files that hold a userData inside them: an EC2NodeClass, or a launch template in any form. */
#pragma once

#include "config/node_class.h"

/* The most that one file may hold. */
#define ENVELOPE_LIMIT 256

/* Points into its document. */
typedef struct Envelope {
    const YamlNode *node; /* the class, or the mapping that has the key UserData */
    const char *name;     /* of the class, the resource or the template; or NULL */
    bool is_node_class;
} Envelope;

typedef struct Envelopes {
    Envelope *items;
    size_t count;
} Envelopes;

typedef struct EnvelopeContent {
    char *user_data;
    Origin origin; /* of its first line */
    AmiFamily family;
    int family_line;
    cJSON *settings; /* what Karpenter will add after the userData, or NULL */
    int settings_line;
    bool supplies_cluster; /* Karpenter or the node group names the cluster */
} EnvelopeContent;

/* Gives those in the document, in their order. The caller frees items. */
Envelopes envelopes_find(const YamlNode *document);
/* Reports a userData that gpuboot cannot read or boot. stack_names is stack_text_read's. */
bool envelope_open(Merge *merge, const Envelope *envelope, StringList *stack_names,
                   EnvelopeContent *ret);
void envelope_content_clear(EnvelopeContent *content);
#define AUTO_ENVELOPE_CONTENT AUTO(envelope_content_clear)
