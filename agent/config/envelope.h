/* Files that hold a userData inside them: an EC2NodeClass, or a launch template in any form. */
#pragma once

#include "format/yaml.h"

typedef struct Envelope {
    const char *user_data; /* points into the document; NULL if it has none */
    int line;
    cJSON *spec; /* what Karpenter will add after the userData, or NULL */
    int spec_line;
    bool supplies_cluster; /* Karpenter or the node group names the cluster */
    bool computed;         /* the userData is made by a function that only CloudFormation can run */
    bool templated;        /* CloudFormation has yet to fill in its variables */
} Envelope;

/* Returns false for any other document. */
bool envelope_open(const YamlNode *document, Envelope *ret);
/* Whether the document is one that people keep in the same file, such as a NodePool. */
bool envelope_is_companion(const YamlNode *document);
void envelope_clear(Envelope *envelope);
#define AUTO_ENVELOPE AUTO(envelope_clear)
