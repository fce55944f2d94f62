/* The Node's labels and taints, unioned across fields, flags and parts. */
#pragma once

#include "config/merge.h"

/* Of each. They all travel in one argument of the kubelet, which Linux limits to 128 KiB. */
#define NODE_MARK_LIMIT 300

void labels_read(Merge *merge, const Field *field, const YamlNode *node);
/* text is what --node-labels takes. */
void labels_read_flag(Merge *merge, const YamlNode *node, const char *text);
/* Replaces each {imds: PATH} that is still in force by its value. */
void labels_resolve(Merge *merge);

void taints_read(Merge *merge, const Field *field, const YamlNode *node);
/* text is what --register-with-taints takes. */
void taints_read_flag(Merge *merge, const YamlNode *node, const char *text);
