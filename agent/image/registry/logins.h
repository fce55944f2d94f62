/* The logins that the kubelet would try for an image. */
#pragma once

#include "image/settings.h"
#include "types/image_ref.h"

typedef struct Login {
    char *username;
    char *password;
} Login;

typedef struct LoginList {
    Login *items;
    size_t count;
    Error failure; /* of a source that should have had one; code 0 if none */
} LoginList;

/*
 * In order: Docker's config, credential providers and ECR, or for a pod only what the kubelet has
 * sent; and else containerd's own config.
 */
void logins_find(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                 LoginList *ret);
/* Whether a key of Docker's config, or a pattern in matchImages, covers the image. */
bool logins_pattern_matches(const char *pattern, const ImageRef *ref);
/* Gives a registry's refusal its code and its fix. */
int logins_explain_refusal(const LoginList *logins, Error *err);
void logins_clear(LoginList *logins);
#define AUTO_LOGINS AUTO(logins_clear)
