#include "models/fetch.h"

#include "base/file.h"
#include "base/log.h"
#include "models/files.h"
#include "models/room.h"
#include "models/shelf.h"
#include "models/token.h"

static int refuse_path(const char *path, Shelf shelf, Error *err)
{
    (void)error_set(err, -EINVAL, "%s already holds %s", path,
                    shelf.state == SHELF_FOREIGN
                        ? "something that gpuboot has not fetched"
                        : "another model, or another version or only a part of this one");
    return error_fix(err, "remove it, or choose another directory");
}

/* Returns 1 if the model is there already. listing is NULL before there is one. */
static int look_at_path(const FetchSetting *setting, const ModelConfig *model, const char *path,
                        const Listing *listing, Error *err)
{
    Shelf shelf = shelf_look(path, model);
    AUTO_FREE char *parent = path_parent(path);
    if (shelf.state == SHELF_WHOLE && setting->config)
        return 1;
    /* Whoever asks by hand wants what the store has now. */
    if (shelf.state == SHELF_WHOLE && (!listing || text_equal(shelf.listing, listing->digest)))
        return listing != NULL;
    if (shelf.state == SHELF_OUTDATED && setting->config && !shelf.is_by_hand)
        return shelf_retire(path, err) < 0 ? error_code(err) : 0;
    if (shelf.state != SHELF_EMPTY)
        return refuse_path(path, shelf, err);
    if (file_device(path) == file_device(parent))
        return 0;
    (void)error_set(err, -EINVAL, "%s is a mount point, so a model cannot appear there in one step",
                    path);
    return error_fix(err, "name a directory inside it");
}

static int list(ModelStore *store, Listing *listing, Error *err)
{
    return store->list(store, listing, err) < 0 ? error_code(err) : listing_finish(listing, err);
}

/* Each file is of its listed version, but a store such as S3 has no version of the set. */
static int check_unchanged(ModelStore *store, const Listing *listing, Error *err)
{
    AUTO_LISTING Listing now = {.model = listing->model};
    if (!store->may_change)
        return 0;
    if (list(store, &now, err) < 0)
        return error_code(err);
    if (text_equal(now.digest, listing->digest))
        return 0;
    (void)error_set(err, -ESTALE, "its files have changed during the fetch");
    return error_fix(err, CHANGED_MODEL_FIX);
}

static int fill(const FetchSetting *setting, ModelStore *store, const Staging *staging,
                Listing *listing, FetchMeter *meter, Error *err)
{
    int kept = staging_resume(staging, listing, err);
    if (kept < 0 || room_take(staging, listing, setting->config, err) < 0)
        return error_code(err);
    if (kept > 0)
        log_info("%s: %d of its %zu files are there from an earlier try", listing->model->name,
                 kept, listing->count);
    meter->total_bytes = listing->bytes;
    FileFetch files = {store, staging, setting->downloader, setting->connection_count,
                       &meter->done_bytes};
    return files_fetch(&files, listing, err) < 0 || check_unchanged(store, listing, err) < 0
               ? error_code(err)
               : staging_commit(staging, listing, err);
}

static int fetch_from(const FetchSetting *setting, ModelStore *store, const ModelConfig *model,
                      const char *path, int64_t deadline_ms, FetchMeter *meter, Error *err)
{
    AUTO_LISTING Listing listing = {.model = model};
    if (list(store, &listing, err) < 0)
        return error_code(err);
    listing_warn_of_idle_globs(&listing);

    AUTO(staging_close) Staging staging;
    if (staging_open(&staging, path, !setting->config, deadline_ms, err) < 0)
        return error_code(err);
    /* Again, since the lock may have been another fetch's. */
    int r = look_at_path(setting, model, path, &listing, err);
    if (r == 0 && (r = fill(setting, store, &staging, &listing, meter, err)) == 0)
        return 0;
    /* Only finished files are worth their space. */
    Error ignored = {0};
    if (r > 0 || staging_resume(&staging, &listing, &ignored) == 0)
        staging_discard(&staging);
    return r > 0 ? 0 : r;
}

static int find_token(const FetchSetting *setting, const ModelConfig *model, int64_t deadline_ms,
                      char **ret, Error *err)
{
    if (!setting->config)
        return token_from_environment(ret, err);
    return model->token_from
               ? token_from_secret(model->token_from, setting->region, deadline_ms, ret, err)
               : 0;
}

int fetch_model(const FetchSetting *setting, const ModelConfig *model, const char *path,
                int64_t deadline_ms, FetchMeter *meter, Error *err)
{
    AUTO_MODEL_SOURCE ModelSource source = {0};
    AUTO_FREE char *token = NULL;
    meter->total_bytes = meter->done_bytes = 0;
    int r = look_at_path(setting, model, path, NULL, err);
    if (r != 0)
        return r > 0 ? 0 : r;
    if (model_source_parse(model->source, &source, err) < 0 ||
        (source.is_hub && find_token(setting, model, deadline_ms, &token, err) < 0))
        return error_code(err);

    ModelStore *store =
        source.is_hub
            ? store_for_hub(&source, token, setting->config ? "tokenFrom" : "HF_TOKEN", deadline_ms)
            : store_for_s3(&source, setting->region, deadline_ms);
    r = fetch_from(setting, store, model, path, deadline_ms, meter, err);
    store->free(store);
    return r;
}
