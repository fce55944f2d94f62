/* Memory for the parts of one reply to the kubelet, which a list frees together. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/text.h"

static inline void *arena_allocate(StringList *arena, size_t count, size_t size)
{
    list_adopt(arena, xcalloc(count + 1, size));
    return arena->items[arena->count - 1];
}

#define ARENA_LIST(arena, list, count)                                                             \
    ((list) = (__typeof__(list))arena_allocate(arena, count, sizeof(*(list))))

static inline void *arena_message(StringList *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_allocate(arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

/* A copy, which is empty for NULL. */
static inline char *arena_text(StringList *arena, const char *text)
{
    list_add(arena, text ? text : "");
    return arena->items[arena->count - 1];
}
