/* `generate karpenter` on a file that already has Karpenter's objects. */
#pragma once

#include "generate/karpenter/manifests.h"

/*
 * Puts into the objects what gpuboot needs and what the options say. inputs are what manifests was
 * read from. api_version is the one that was asked for, or NULL.
 */
void karpenter_edit(Manifests *manifests, const ConfigInputs *inputs, const LoadOptions *given,
                    const char *api_version, Diagnostics *diagnostics);
