/* The kubelet's command line: which flags it has, and which of them the document has fields for. */
#pragma once

#include "config/merge.h"

void kubelet_flags_read(Merge *merge, const Field *field, const YamlNode *node);
