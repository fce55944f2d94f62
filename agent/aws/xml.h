/* AWS's XML answers, as a tree that format/json.h can look things up in. */
#pragma once

#include "format/json.h"

/*
 * Gives the root element. One with children is an object, in which a name may repeat; one without
 * is a string. Attributes are dropped.
 */
int xml_parse(const char *text, size_t size, cJSON **ret, Error *err);
