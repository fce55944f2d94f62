/* Bounds the memory of the layers that a process has at work, and lets no pull shut out another. */
#pragma once

#include <stdbool.h>

typedef struct LayerSlots {
    int count;
    int weight;
} LayerSlots;

typedef struct SlotWish {
    bool is_zstd;
    bool is_first; /* its pull has no layer at work */
    bool is_of_small_image;
} SlotWish;

bool layer_slots_take(LayerSlots *slots, SlotWish wish);
void layer_slots_give_back(LayerSlots *slots, bool is_zstd);
