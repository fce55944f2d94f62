/* The changes to one EC2NodeClass that the user has, and to the NodePools that launch with it. */
#pragma once

#include "generate/karpenter/draft.h"
#include "generate/karpenter/manifests.h"

typedef struct ClassEdit {
    Manifests *manifests;
    Manifest *node_class; /* NULL if it is in another file */
    Manifest **pools;
    size_t pool_count;
    const char *only_pool; /* if set, the options for a NodePool are for the one of this name */
    bool has_documents;    /* a GpuNode or the like stands beside the class */
} ClassEdit;

/* options picks the class out of inputs. */
void class_edit_apply(const ClassEdit *edit, const ConfigInputs *inputs, const LoadOptions *options,
                      Diagnostics *diagnostics);
