/* Lets the pulls that start together share one login, which is asked for once. */
#pragma once

#include "format/json.h"

/* Gives a credential provider's response. Returns 1 if it serves every image of the registry. */
typedef int LoginFetcher(const void *context, cJSON **ret, Error *err);

/* key names who is asked, and for which registry. A failure can go to those who waited for it. */
int login_cache_get(const char *key, bool shares_failure, LoginFetcher *fetch, const void *context,
                    cJSON **ret, Error *err);
