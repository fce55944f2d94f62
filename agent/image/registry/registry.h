/* One repository at its registry and mirrors: logins, tokens and redirects. */
#pragma once

#include "image/registry/logins.h"
#include "image/registry/transport.h"
#include "types/image_ref.h"

#define OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define MANIFEST_TYPES DOCKER_MANIFEST ", " DOCKER_INDEX ", " OCI_MANIFEST ", " OCI_INDEX ", */*"

#define NO_HOST SIZE_MAX
#define DAMAGE_FIX "push the image again, or clear the mirror or proxy that holds a damaged copy"

/* Any number of threads may share one. */
typedef struct Registry Registry;

/* Contacts nobody yet. ref and settings must outlast it. Fails with PULL_USE_CRI. */
int registry_open(const ImageRef *ref, const PullSettings *settings, int64_t deadline_ms,
                  Registry **ret, Error *err);
void registry_close(Registry **registry_ref);
#define AUTO_REGISTRY AUTO(registry_close)

/* The first host, from this index on, that may serve blobs; or NO_HOST. */
size_t registry_next_host(const Registry *registry, size_t first);

typedef struct RegistryRequest {
    size_t host;
    const char *path;     /* below the repository, such as "blobs/sha256:..." */
    const char *location; /* where an earlier redirect led, to be tried first; or NULL */
    const char *header;
    Sink sink;
    const atomic_bool *stop;
} RegistryRequest;

/*
 * Fails with -ENOENT, with -EACCES if no login is accepted, or as transport_send does. A status
 * that may pass, such as 503, gives -ECONNRESET.
 */
int registry_send(Registry *registry, CURL *handle, const RegistryRequest *request, Error *err);

/* A manifest, an index or a config. */
typedef struct Document {
    char *media_type;
    char *digest;
    Buffer content;
} Document;

/*
 * Asks each host in turn. kind is "manifests" or "blobs", and reference a tag or a digest. Also
 * fails with -EBADMSG, if the content does not have its digest.
 */
int registry_get(Registry *registry, const char *kind, const char *reference,
                 const atomic_bool *stop, Document *ret, Error *err);
void document_clear(Document *document);
