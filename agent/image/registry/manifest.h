/* What an image consists of: its index, manifest and config, and the layers that they name. */
#pragma once

#include "image/registry/registry.h"

typedef struct LayerSpec {
    char *digest;   /* of the blob */
    char *diff_id;  /* of its tar stream */
    char *chain_id; /* of it and all below: the name of its snapshot */
    int64_t size;
    bool is_plain;
    bool is_zstd; /* by its media type */
} LayerSpec;

typedef struct Image {
    Document index; /* empty if the name leads straight to a manifest */
    Document manifest;
    Document config;
    LayerSpec *layers; /* the base first */
    size_t layer_count;
} Image;

/* Fails as registry_get does, and with PULL_USE_CRI for an image that is left to containerd. */
int manifest_resolve(Registry *registry, const ImageRef *ref, const atomic_bool *stop, Image *ret,
                     Error *err);
/* The digest of the index's manifest for Linux on this architecture, or NULL. */
const char *manifest_choose(const cJSON *index, const char *architecture);
/* Fills in image's layers. Fails with PULL_USE_CRI. */
int manifest_read_layers(const cJSON *manifest, const cJSON *config, Image *image, Error *err);

/* The document that the image's names stand for. */
const Document *image_target(const Image *image);
void image_clear(Image *image);
#define AUTO_IMAGE AUTO(image_clear)
