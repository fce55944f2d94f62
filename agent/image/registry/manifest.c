#include "image/registry/manifest.h"

#include "base/codec.h"
#include "image/use_cri.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "unknown"
#endif

#define OCI_LAYER "application/vnd.oci.image.layer.v1.tar"
#define DOCKER_LAYER "application/vnd.docker.image.rootfs.diff.tar"

static bool is_sha256(const char *digest)
{
    return image_digest_is_valid(digest) && text_after(digest, "sha256:");
}

static bool is_either(const char *text, const char *a, const char *b)
{
    return text_equal(text, a) || text_equal(text, b);
}

const char *manifest_choose(const cJSON *index, const char *architecture)
{
    const char *base_variant = text_equal(architecture, "arm64") ? "v8" : "v1";
    const cJSON *manifests = json_member(index, "manifests");
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, manifests) {
        const char *variant = json_string(entry, "platform.variant");
        const char *digest = json_string(entry, "digest");
        if (text_equal(json_string(entry, "platform.os"), "linux") &&
            text_equal(json_string(entry, "platform.architecture"), architecture) &&
            (text_is_empty(variant) || text_equal(variant, base_variant)))
            return is_sha256(digest) ? digest : NULL;
    }
    return NULL;
}

static char *chain(const char *below, const char *diff_id)
{
    if (!below)
        return xstrdup(diff_id);
    AUTO_FREE char *pair = xasprintf("%s %s", below, diff_id);
    char hex[SHA256_HEX_SIZE];
    sha256_hex(pair, strlen(pair), hex);
    return xasprintf("sha256:%s", hex);
}

static int check_layer(const cJSON *layer, const char *diff_id, Error *err)
{
    const char *type = json_string(layer, "mediaType");
    if (!is_either(type, OCI_LAYER, DOCKER_LAYER) &&
        !is_either(type, OCI_LAYER "+gzip", DOCKER_LAYER ".gzip") &&
        !is_either(type, OCI_LAYER "+zstd", DOCKER_LAYER ".zstd"))
        return error_set(err, PULL_USE_CRI, "a layer has the media type '%.200s'",
                         type ? type : "");
    if (cJSON_GetArraySize(json_member(layer, "urls")) > 0)
        return error_set(err, PULL_USE_CRI, "a layer is kept outside the registry");
    if (!is_sha256(json_string(layer, "digest")) || !is_sha256(diff_id))
        return error_set(err, PULL_USE_CRI, "a layer has a digest other than SHA-256");
    int64_t size = json_int(layer, "size", 0);
    if (size <= 0 || size > INT64_C(1) << 44)
        return error_set(err, PULL_USE_CRI, "a layer has no valid size");
    return 0;
}

int manifest_read_layers(const cJSON *manifest, const cJSON *config, Image *image, Error *err)
{
    const cJSON *layers = json_member(manifest, "layers");
    AUTO_LIST StringList diff_ids = {0};
    json_strings(config, "rootfs.diff_ids", &diff_ids);
    if (diff_ids.count == 0 || diff_ids.count != (size_t)cJSON_GetArraySize(layers))
        return error_set(err, PULL_USE_CRI, "its manifest has %d layers and its config %zu",
                         cJSON_GetArraySize(layers), diff_ids.count);

    const char *below = NULL;
    for (const cJSON *layer = layers->child; layer; layer = layer->next) {
        const char *diff_id = diff_ids.items[image->layer_count];
        if (check_layer(layer, diff_id, err) < 0)
            return error_code(err);
        LayerSpec spec = {xstrdup(json_string(layer, "digest")),
                          xstrdup(diff_id),
                          chain(below, diff_id),
                          json_int(layer, "size", 0),
                          text_equal(json_string(layer, "mediaType"), OCI_LAYER),
                          text_ends_with(json_string(layer, "mediaType"), "zstd")};
        *ARRAY_APPEND(image->layers, image->layer_count) = spec;
        below = spec.chain_id;
    }
    return 0;
}

static int parse(const Document *document, cJSON **ret, Error *err)
{
    if (json_parse(buffer_text(&document->content), document->content.size, ret, err) < 0)
        return error_set(err, PULL_USE_CRI, "%s is not JSON", document->digest);
    return 0;
}

static int follow_index(Registry *registry, const atomic_bool *stop, Image *image, Error *err)
{
    AUTO_JSON cJSON *index = NULL;
    image->index = image->manifest;
    image->manifest = (Document){0};
    if (parse(&image->index, &index, err) < 0)
        return error_code(err);
    const char *digest = manifest_choose(index, ARCHITECTURE);
    if (!digest)
        return error_set(err, PULL_USE_CRI, "its index has no entry for linux/" ARCHITECTURE);
    return registry_get(registry, "manifests", digest, stop, &image->manifest, err);
}

int manifest_resolve(Registry *registry, const ImageRef *ref, const atomic_bool *stop, Image *ret,
                     Error *err)
{
    const char *reference = ref->digest ? ref->digest : ref->tag;
    if (registry_get(registry, "manifests", reference, stop, &ret->manifest, err) < 0 ||
        (is_either(ret->manifest.media_type, OCI_INDEX, DOCKER_INDEX) &&
         follow_index(registry, stop, ret, err) < 0))
        return error_code(err);
    const char *type = ret->manifest.media_type;
    if (!is_either(type, OCI_MANIFEST, DOCKER_MANIFEST))
        return error_set(err, PULL_USE_CRI, "it has the media type '%.200s'", type ? type : "");

    AUTO_JSON cJSON *manifest = NULL;
    AUTO_JSON cJSON *config = NULL;
    if (parse(&ret->manifest, &manifest, err) < 0)
        return error_code(err);
    const char *config_digest = json_string(manifest, "config.digest");
    if (!is_sha256(config_digest) || !is_either(json_string(manifest, "config.mediaType"),
                                                "application/vnd.oci.image.config.v1+json",
                                                "application/vnd.docker.container.image.v1+json"))
        return error_set(err, PULL_USE_CRI, "its config is not that of a container image");
    if (registry_get(registry, "blobs", config_digest, stop, &ret->config, err) < 0 ||
        parse(&ret->config, &config, err) < 0)
        return error_code(err);
    if ((int64_t)ret->config.content.size != json_int(manifest, "config.size", -1))
        return error_set(err, PULL_USE_CRI, "its manifest misstates the size of its config");
    return manifest_read_layers(manifest, config, ret, err);
}

const Document *image_target(const Image *image)
{
    return image->index.digest ? &image->index : &image->manifest;
}

void image_clear(Image *image)
{
    document_clear(&image->index);
    document_clear(&image->manifest);
    document_clear(&image->config);
    for (size_t i = 0; i < image->layer_count; i++) {
        free(image->layers[i].digest);
        free(image->layers[i].diff_id);
        free(image->layers[i].chain_id);
    }
    free(image->layers);
    *image = (Image){0};
}
