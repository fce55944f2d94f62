/* Reads the items of Kubernetes lists one at a time, since a whole list as a tree takes gigabytes.
 */
#pragma once

#include "format/json.h"

typedef int JsonItemFunction(const cJSON *item, void *context, Error *err);

/*
 * text is any number of objects. One with "items" gives each of those, and any other gives itself.
 * Fails with -EBADMSG, or as the function has.
 */
int json_items_read(const Buffer *text, JsonItemFunction *function, void *context, Error *err);
