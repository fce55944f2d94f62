#include "image/layer_slots.h"

/* A unit of weight is about 2.5 MB: a layer's buffers. zstd adds its window. */
#define ZSTD_WEIGHT 4
#define COMMON_COUNT 8
#define COMMON_WEIGHT 20
#define FIRST_LAYER_WEIGHT 24
#define SMALL_IMAGE_WEIGHT 28

static int weight_of(bool is_zstd)
{
    return is_zstd ? ZSTD_WEIGHT : 1;
}

bool layer_slots_take(LayerSlots *slots, SlotWish wish)
{
    int limit = wish.is_of_small_image        ? SMALL_IMAGE_WEIGHT
                : wish.is_first               ? FIRST_LAYER_WEIGHT
                : slots->count < COMMON_COUNT ? COMMON_WEIGHT
                                              : 0;
    if (slots->weight + weight_of(wish.is_zstd) > limit)
        return false;
    slots->count++;
    slots->weight += weight_of(wish.is_zstd);
    return true;
}

void layer_slots_give_back(LayerSlots *slots, bool is_zstd)
{
    slots->count--;
    slots->weight -= weight_of(is_zstd);
}
