/* Image references, read as the kubelet and containerd read them. */
#pragma once

#include "base/error.h"

#define DOCKER_HUB "docker.io"

typedef struct ImageRef {
    char *host;       /* with its port */
    char *repository; /* "library/busybox" */
    char *tag;        /* NULL if there is a digest, which outranks it */
    char *digest;
} ImageRef;

/* Completes a short name. Fails with -EINVAL, a cause and a fix. */
int image_ref_parse(const char *text, ImageRef *ret, Error *err);
/* The full reference. The caller frees it. */
char *image_ref_format(const ImageRef *ref);
void image_ref_clear(ImageRef *ref);
#define AUTO_IMAGE_REF AUTO(image_ref_clear)

/* "busybox" gives "docker.io/library/busybox:latest", which the caller frees. */
int image_ref_normalize(const char *text, char **ret, Error *err);

/* "sha256:" and 64 lowercase hex digits, or the like for SHA-384 and SHA-512. */
bool image_digest_is_valid(const char *text);
