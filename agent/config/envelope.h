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
    char *user_data; /* NULL if it comes from a function that only CloudFormation can run */
    int line;
    AmiFamily family;
    int family_line;
    cJSON *settings; /* what Karpenter will add after the userData, or NULL */
    int settings_line;
    bool supplies_cluster; /* Karpenter or the node group names the cluster */
    bool templated;        /* CloudFormation has yet to fill in its variables */
} EnvelopeContent;

/* Gives those in the document, in their order. The caller frees items. */
Envelopes envelopes_find(const YamlNode *document);
EnvelopeContent envelope_open(const Envelope *envelope);
void envelope_content_clear(EnvelopeContent *content);
#define AUTO_ENVELOPE_CONTENT AUTO(envelope_content_clear)
