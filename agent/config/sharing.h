/* gpu.sharing.resources: which resources are shared, and how many replicas each has. */
#pragma once

#include "config/merge.h"

/* A later part's list replaces an earlier one. */
void sharing_read_resources(Merge *merge, const Field *field, const YamlNode *node);
/* Appends a name or a {name, replicas} to entries in normal form, or reports why it cannot. */
void sharing_add_entry(Merge *merge, const YamlNode *item, cJSON *entries);
void sharing_refuse_incomplete(Merge *merge, const YamlNode *item, const char *needed);
/*
 * Once all parts are merged: warns of each entry that the node lacks, and drops a list that says no
 * more than gpu.sharing.replicas does. That is the form in which 0.1.0 has stored such settings.
 */
void sharing_settle(Merge *merge, const GpuConfig *gpu);
