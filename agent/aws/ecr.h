/* Logins for Amazon ECR. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

typedef struct EcrLogin {
    char *username;
    char *password;
    time_t expires;
} EcrLogin;

/* Whether host, which may have a port, is a private ECR registry. */
bool ecr_is_private_registry(const char *host);
bool ecr_is_public_registry(const char *host);
/* For either kind. */
int ecr_login(const char *host, int64_t deadline_ms, EcrLogin *ret, Error *err);
void ecr_login_clear(EcrLogin *login);
