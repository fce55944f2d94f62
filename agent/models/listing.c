#include "models/listing.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>

#include "base/log.h"

/* S3's own, for a key and for an object. They also keep the sum of the sizes in range. */
#define PATH_LIMIT 1024
#define SIZE_LIMIT (INT64_C(50) << 40)
#define VERSION_LIMIT 256

/* As in huggingface_hub, '*' also matches '/', and "DIRECTORY/" is all that is in it. */
static bool matches(Listing *listing, const StringList *globs, const char *path)
{
    bool any = false;
    for (size_t i = 0; i < globs->count; i++) {
        const char *glob = globs->items[i];
        AUTO_FREE char *whole = xasprintf("%s%s", glob, text_ends_with(glob, "/") ? "*" : "");
        if (fnmatch(whole, path, 0) != 0)
            continue;
        any = true;
        if (!list_contains(&listing->matched, glob))
            list_add(&listing->matched, glob);
    }
    return any;
}

/* NULL if nothing is wrong with it. */
static const char *fault_of(const char *path)
{
    if (strlen(path) > PATH_LIMIT)
        return "is longer than 1,024 bytes";
    for (const char *name = path;; name++) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") >= length)
            return "has '..', '.' or an empty name in it, and could lead out of the directory";
        if (length > NAME_MAX)
            return "has a name of more than 255 bytes";
        if (!*(name += length))
            return NULL;
    }
}

static int refuse(const char *path, const char *fault, Error *err)
{
    AUTO_FREE char *shown = text_one_line(xstrdup(path));
    (void)error_set(err, -EINVAL, "the path '%.300s' %s", shown, fault);
    return error_fix(err, "rename or delete it in the store, or leave it out with exclude");
}

int listing_add(Listing *listing, const char *path, const char *version, int64_t size, Error *err)
{
    const ModelConfig *model = listing->model;
    bool is_included = model->include.count == 0 || matches(listing, &model->include, path);
    listing->listed++;
    if (matches(listing, &model->exclude, path) || !is_included)
        return 0;
    if (fault_of(path))
        return refuse(path, fault_of(path), err);
    if (text_is_empty(version) || strlen(version) > VERSION_LIMIT || size < 0 ||
        size > SIZE_LIMIT) {
        (void)refuse(path, "is listed with no valid size or version", err);
        return error_fix(err, "check that no proxy answers in place of the store");
    }
    if (listing->count == MODEL_FILE_LIMIT) {
        (void)error_set(err, -EINVAL, "it has more than %d files", MODEL_FILE_LIMIT);
        return error_fix(err, "name a longer prefix, or select fewer with include and exclude");
    }
    *ARRAY_APPEND(listing->files, listing->count) =
        (ModelFile){xstrdup(path), xstrdup(version), .size = size};
    listing->bytes += size;
    return 0;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const ModelFile *)a)->path, ((const ModelFile *)b)->path);
}

ModelFile *listing_find(const Listing *listing, const char *path)
{
    return bsearch(&(ModelFile){.path = (char *)path}, listing->files, listing->count,
                   sizeof(ModelFile), compare_paths);
}

static int check_parents(const Listing *listing, const char *path, Error *err)
{
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash; (slash = strrchr(parent, '/'));) {
        *slash = '\0';
        if (listing_find(listing, parent))
            return refuse(parent, "is both a file and a directory", err);
    }
    return 0;
}

void model_file_digest(const ModelFile *file, char ret[SHA256_HEX_SIZE])
{
    AUTO_FREE char *text = xasprintf("%" PRId64 " %zu %s%s", file->size, strlen(file->path),
                                     file->path, file->version);
    sha256_hex(text, strlen(text), ret);
}

int listing_finish(Listing *listing, Error *err)
{
    if (listing->listed == 0) {
        (void)error_set(err, -ENOENT, "it has no files");
        return error_fix(err, "check the source: it names a prefix or a repository, not one file");
    }
    if (listing->count == 0) {
        (void)error_set(err, -ENOENT, "include and exclude leave none of its %zu files",
                        listing->listed);
        return error_fix(err, "write globs for the paths inside the model, such as *.safetensors");
    }
    AUTO_BUFFER Buffer digests = {0};
    qsort(listing->files, listing->count, sizeof(ModelFile), compare_paths);
    for (const ModelFile *file = listing->files; file < listing->files + listing->count; file++) {
        if (file > listing->files && text_equal(file[-1].path, file->path))
            return refuse(file->path, "is listed twice", err);
        if (check_parents(listing, file->path, err) < 0)
            return error_code(err);
        model_file_digest(file, listing->digest);
        buffer_add(&digests, listing->digest);
    }
    sha256_hex(digests.data, digests.size, listing->digest);
    return 0;
}

void listing_warn_of_idle_globs(const Listing *listing)
{
    const StringList *lists[] = {&listing->model->include, &listing->model->exclude};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            if (!list_contains(&listing->matched, lists[i]->items[j]))
                log_warning("the glob '%s' matches no file of %s", lists[i]->items[j],
                            listing->model->source);
        }
    }
}

void listing_clear(Listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->files[i].path);
        free(listing->files[i].version);
    }
    free(listing->files);
    list_clear(&listing->matched);
    *listing = (Listing){0};
}
