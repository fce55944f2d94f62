/* NodeOverlays, which tell Karpenter how many GPU pods a node holds before it exists. */
#pragma once

#include "generate/karpenter/draft.h"

#define OVERLAY_COMMENT "# Karpenter reads this only with its feature gate NodeOverlay on.\n"

/* Appends those that the pool needs for these instance types, which may be none. */
void overlays_add(const Draft *pool, const StringList *types, cJSON *overlays);
/*
 * For an overlay that the user has. If one of the pool's has its name, it gets that one's capacity,
 * which is then taken out of overlays. Any other that counts the pool's GPUs gets a warning: one
 * that names the pool, or that holds for one of types.
 */
void overlays_update(const Draft *present, const char *pool_name, const StringList *types,
                     cJSON *overlays);
