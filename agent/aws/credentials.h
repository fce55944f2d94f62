/* The keys that sign this node's requests: the environment's, else the instance role's. */
#pragma once

#include <time.h>

#include "base/error.h"

typedef struct Credentials {
    char *key_id;
    char *secret;
    char *session_token; /* NULL for lasting keys */
    time_t expires;      /* 0 if unknown */
} Credentials;

int credentials_get(int64_t deadline_ms, Credentials *ret, Error *err);
void credentials_clear(Credentials *credentials);
#define AUTO_CREDENTIALS AUTO(credentials_clear)
