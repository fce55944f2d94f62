/* The bearer token by which EKS knows a node: a presigned STS URL. Making one calls only IMDS. */
#pragma once

#include <time.h>

#include "aws/credentials.h"

typedef struct EksToken {
    char *text;
    time_t expires;
} EksToken;

/* cluster is its name, or its id on a local Outpost. */
int eks_token_make(const char *cluster, const char *region, int64_t deadline_ms, EksToken *ret,
                   Error *err);
void eks_token_sign(const char *cluster, const char *region, const Credentials *credentials,
                    time_t now, EksToken *ret);
void eks_token_clear(EksToken *token);
