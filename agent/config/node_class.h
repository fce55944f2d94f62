/* What Karpenter makes of an EC2NodeClass's userData, by the class's AMI family. */
#pragma once

#include "config/merge.h"

typedef enum AmiFamily {
    AMI_FAMILY_CUSTOM,    /* the userData is passed on as it is, as a launch template's is */
    AMI_FAMILY_AL2023,    /* Karpenter adds a NodeConfig */
    AMI_FAMILY_BOOTSTRAP, /* AL2 and Ubuntu: Karpenter adds a call of bootstrap.sh */
    AMI_FAMILY_BOTTLEROCKET,
    AMI_FAMILY_WINDOWS,
} AmiFamily;

/* spec is the class's. ret_line gets the line that names the family, if one does. */
AmiFamily node_class_family(const YamlNode *spec, int *ret_line);
/* What the class's own fields set, as a GpuNode's spec. The caller frees it. */
cJSON *node_class_settings(const YamlNode *spec);
/*
 * Adds the one part that Karpenter makes of userData that is not MIME, and says whether it did.
 * Otherwise the text is to be split like any other. Warns where Karpenter misreads it.
 */
bool node_class_take_bare(Merge *merge, AmiFamily family, const char *user_data, Origin origin,
                          Parts *ret);
