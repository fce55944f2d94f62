/* One repository at its registry and mirrors: logins, tokens and redirects. */
#pragma once

#include "image/registry/logins.h"
#include "net/download.h"
#include "types/image_ref.h"

#define OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define MANIFEST_TYPES DOCKER_MANIFEST ", " DOCKER_INDEX ", " OCI_MANIFEST ", " OCI_INDEX ", */*"

/* Any number of threads may share one. */
typedef struct Registry Registry;

/* Contacts nobody yet. ref and settings must outlast it. Fails with PULL_USE_CRI. */
int registry_open(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                  Registry **ret, Error *err);
void registry_close(Registry **registry_ref);
#define AUTO_REGISTRY AUTO(registry_close)

/*
 * Its objects are named "blobs/DIGEST". They fail with -ENOENT, with -EACCES if no login is
 * accepted, with an error that may pass, or with PULL_USE_CRI.
 */
Source registry_source(Registry *registry);

/* A manifest, an index or a config. */
typedef struct Document {
    char *media_type;
    char *digest;
    Buffer content;
} Document;

/*
 * Asks each host in turn. kind is "manifests" or "blobs", and reference a tag or a digest. Fails
 * as the source does, or with -EBADMSG if the content does not have its digest.
 */
int registry_get(Registry *registry, const char *kind, const char *reference,
                 const atomic_bool *stop, Document *ret, Error *err);
/* What a name stands for now, by a request that Docker Hub does not count. NULL on any failure. */
char *registry_find_digest(Registry *registry, const char *reference, const atomic_bool *stop);
void document_clear(Document *document);
