/* A file of Kubernetes objects, as people keep Karpenter's in Git or as kubectl prints them. */
#pragma once

#include "config/merge.h"

/* With its status, an EC2NodeClass has a few hundred values. */
#define MANIFEST_VALUE_LIMIT 60000

/* What is merged out of such a file keeps the usual limit. Reports a node that passes it. */
bool manifest_charge(Merge *merge, const YamlNode *node);
/* The items of a `kind: List`, or NULL for another document. */
const YamlNode *manifest_list_items(const YamlNode *document);
/* Puts the items of each `kind: List` in its place among the documents. */
void manifest_open_lists(YamlNode *documents);
/* Whether the text may be such a file, by its words alone. */
bool manifest_may_be(const char *text);
/* Keeps the order of the classes, and of the rest. */
void manifest_put_classes_first(YamlNode *documents);
/* Whether it is an EC2NodeClass, a NodePool or another object of Karpenter's. */
bool manifest_is_karpenters(const YamlNode *document);
/* Whether any of them is. */
bool manifest_is_for_karpenter(const YamlNode *documents);
/* Whether this is an object that says nothing of the node, and no slip for one that does. */
bool manifest_is_bystander(const YamlNode *document);
