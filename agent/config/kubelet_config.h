/* KubeletConfiguration fields, given the types that the kubelet insists on. */
#pragma once

#include "config/merge.h"

void kubelet_config_read(Merge *merge, const Field *field, const YamlNode *node);
bool kubelet_config_has_key(const char *key);

/* maxPods or podPidsLimit, from a field or from the flag that is named. A flag beats any field. */
void kubelet_config_read_number(Merge *merge, const Field *field, const YamlNode *node);
void kubelet_config_set_number(Merge *merge, const Field *field, const YamlNode *node,
                               const char *flag);
