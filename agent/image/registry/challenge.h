/* A registry's WWW-Authenticate header. */
#pragma once

#include "format/json.h"

/*
 * Adds the header's challenges to an object, by scheme and then by parameter, both in lower case:
 * {"bearer": {"realm": "...", "service": "..."}}. It stops at what it cannot read.
 */
void challenge_parse(const char *header, cJSON *challenges);
