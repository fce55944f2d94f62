/* What the document and the options say of an EC2NodeClass, but for its userData. */
#pragma once

#include "generate/karpenter/draft.h"

/* Sets the fields of the pool that the draft takes, and the node's settings that it lacks. */
void node_class_set_fields(const Draft *draft);
/* For a class of AL2, by its family or its alias, or of the family Ubuntu. */
void node_class_move_to_al2023(const Draft *draft);
/* What the class makes of the root volume's size and speed. */
void node_class_read_volume(const Draft *draft, VolumeConfig *volume);
