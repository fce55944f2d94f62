#include "image/unpack.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/thread.h"
#include "image/containerd/claims.h"
#include "image/layer/layer.h"
#include "image/layer/layer_path.h"

#define RUNNER_LIMIT 7
/* The largest layer ends last, so the others give way to it. */
#define LESSER_NICENESS 5
/* Neither a signal handler nor the end of another's claim can wake a thread. */
#define LOOK_MS 20
/* So much is fetched in about a second, and must not wait for what takes minutes. */
#define SMALL_PULL_SIZE (INT64_C(128) << 20)

typedef enum LayerState {
    LAYER_BORROWED, /* left to another image's pull, for as long as that claims it */
    LAYER_WAITING,
    LAYER_FETCHING,
    LAYER_FETCHED,
    LAYER_PRESENT,
} LayerState;

typedef struct Layer {
    const LayerSpec *spec;
    LayerState state;
    char *folder;
    LayerParents parents;
} Layer;

typedef struct Unpack {
    Unpacker *unpacker;
    const UnpackRequest *request;
    Transfer transfer;
    size_t count;
    int64_t image_size;
    atomic_bool is_small;
    pthread_t *runners;
    size_t runner_count;
    Layer *layers; /* their states and folders, and what follows, are under the unpacker's lock */
    int runners_alive;
    int runners_begun;
    int layers_at_work;
    bool needs_sync;
    Error error;
} Unpack;

/* The first cause is kept, and not what stopping then does to the other layers. */
static void fail(Unpack *unpack, const Error *err)
{
    transfer_stop(&unpack->transfer);
    HOLD(&unpack->unpacker->lock);
    if (unpack->error.code == 0 || unpack->error.code == -ECANCELED)
        unpack->error = *err;
    pthread_cond_broadcast(&unpack->unpacker->changed);
}

static Layer *find_waiting(const Unpack *unpack, bool smallest)
{
    Layer *best = NULL;
    for (Layer *each = unpack->layers; each < unpack->layers + unpack->count; each++) {
        if (each->state == LAYER_WAITING &&
            (!best || (each->spec->size < best->spec->size) == smallest))
            best = each;
    }
    return unpack->transfer.stop ? NULL : best;
}

static Layer *take_layer(Unpack *unpack, bool smallest)
{
    Unpacker *unpacker = unpack->unpacker;
    Layer *layer;
    HOLD(&unpacker->lock);
    while ((layer = find_waiting(unpack, smallest)) &&
           !layer_slots_take(
               &unpacker->slots,
               (SlotWish){layer->spec->is_zstd, unpack->layers_at_work == 0, unpack->is_small}))
        pthread_cond_wait(&unpacker->changed, &unpacker->lock);
    if (layer) {
        layer->state = LAYER_FETCHING;
        unpack->layers_at_work++;
    } else {
        unpack->runners_alive--;
    }
    if (unpack->request->for_pod)
        claim_network(unpack->request->workspace->claims, unpack->layers_at_work > 0);
    return layer;
}

static bool is_largest(const Unpack *unpack, const Layer *layer)
{
    HOLD(&unpack->unpacker->lock);
    for (const Layer *each = unpack->layers; each < unpack->layers + unpack->count; each++) {
        if (each->folder && each->spec->size > layer->spec->size)
            return false;
    }
    return true;
}

static int fetch(Unpack *unpack, Layer *layer, Error *err)
{
    LayerTarget target = {layer->folder, layer == unpack->layers, unpack->request->reserve,
                          &layer->parents};
    if (mkdir(layer->folder, 0755) < 0)
        return layer_path_error(err, -errno, "create", layer->folder);
    if (layer_fetch(&unpack->transfer, layer->spec, &target, err) < 0 && err->code != -ENOSPC)
        return error_wrap(err, "layer %zu", (size_t)(layer - unpack->layers) + 1);
    return err->code;
}

/* One runner starts from the small end, since a layer is committed only after all below it. */
static void *run_layers(void *context)
{
    Unpack *unpack = context;
    Unpacker *unpacker = unpack->unpacker;
    pthread_mutex_lock(&unpacker->lock);
    bool smallest = ++unpack->runners_begun == RUNNER_LIMIT;
    pthread_mutex_unlock(&unpacker->lock);

    int niceness = getpriority(PRIO_PROCESS, 0);
    for (Layer *layer; (layer = take_layer(unpack, smallest));) {
        Error err = {0};
        /* On Linux this is for the calling thread, and for those that it starts. */
        if (!unpack->is_small && !is_largest(unpack, layer))
            (void)setpriority(PRIO_PROCESS, 0, niceness + LESSER_NICENESS);
        if (fetch(unpack, layer, &err) < 0)
            fail(unpack, &err);

        HOLD(&unpacker->lock);
        if (err.code == 0)
            layer->state = LAYER_FETCHED;
        unpack->needs_sync = !unpack->is_small;
        unpack->layers_at_work--;
        layer_slots_give_back(&unpacker->slots, layer->spec->is_zstd);
        pthread_cond_broadcast(&unpacker->changed);
    }
    return NULL;
}

/* Returns 1 if the layer is this pull's to fetch. */
static int claim_layer(Unpack *unpack, Layer *layer, Error *err)
{
    const Workspace *workspace = unpack->request->workspace;
    /* In this order, since a claim ends only after its snapshot has been committed. */
    bool is_ours = claim_take(workspace->claims, layer->spec->chain_id, unpack->image_size);
    int r = store_hold_snapshot(&workspace->store, layer->spec->chain_id, err);
    if (r == 0 && is_ours)
        return 1;
    claim_release(workspace->claims, layer->spec->chain_id);
    HOLD(&unpack->unpacker->lock);
    layer->state = r > 0 ? LAYER_PRESENT : LAYER_BORROWED;
    return r < 0 ? r : 0;
}

static void start_fetching(Unpack *unpack, const bool *is_ours)
{
    HOLD(&unpack->unpacker->lock);
    for (size_t i = 0; i < unpack->count; i++) {
        if (!is_ours[i])
            continue;
        unpack->layers[i].folder = xasprintf("%s/%zu", unpack->request->workspace->path, i);
        unpack->layers[i].state = LAYER_WAITING;
        if (unpack->runners_alive == RUNNER_LIMIT)
            continue;
        unpack->runners_alive++;
        pthread_t runner = thread_start("extract", run_layers, unpack);
        *ARRAY_APPEND(unpack->runners, unpack->runner_count) = runner;
    }
}

/*
 * Takes on every layer that is neither present nor another pull's. Two pulls never wait for each
 * other, since each waits only for a layer that has all below it in place.
 */
static int claim_layers(Unpack *unpack, size_t first, Error *err)
{
    const UnpackRequest *request = unpack->request;
    AUTO_FREE bool *is_ours = xcalloc(unpack->count, sizeof(bool));
    int64_t bytes = 0;
    for (size_t i = first; i < unpack->count; i++) {
        Layer *layer = &unpack->layers[i];
        int r =
            !layer->folder && layer->state == LAYER_BORROWED ? claim_layer(unpack, layer, err) : 0;
        if (r < 0)
            return r;
        is_ours[i] = r > 0;
        bytes += r > 0 ? layer->spec->size : 0;
    }
    /* The unpacked size is not known yet, but it is hardly ever the smaller one. */
    if (bytes > 0 && space_check(request->reserve, request->workspace->path, bytes, err) < 0)
        return error_code(err);
    request->meter->total_bytes += bytes;
    unpack->is_small = request->meter->total_bytes <= SMALL_PULL_SIZE;
    start_fetching(unpack, is_ours);
    return 0;
}

static bool is_fetched_by_another(const Unpack *unpack, size_t index)
{
    return claim_is_worth_waiting_for(unpack->request->workspace->claims,
                                      unpack->layers[index].spec->chain_id, unpack->image_size);
}

/* Returns 1 once it is the layer's turn, or 0 when another has ended that is worth syncing. */
static int wait_for_layer(Unpack *unpack, size_t index, Error *err)
{
    Unpacker *unpacker = unpack->unpacker;
    int64_t deadline_ms = unpack->request->workspace->store.deadline_ms;
    HOLD(&unpacker->lock);
    for (;;) {
        LayerState state = unpack->layers[index].state;
        bool needs_sync = unpack->needs_sync;
        unpack->needs_sync = false;
        if (unpack->transfer.stop || *unpack->request->cancelled)
            return error_errno(err, -ECANCELED, "pull");
        if (state == LAYER_BORROWED ? !is_fetched_by_another(unpack, index)
                                    : state >= LAYER_FETCHED)
            return 1;
        if (clock_left_ms(deadline_ms) == 0)
            return error_errno(err, -ETIMEDOUT, "pull");
        if (needs_sync)
            return 0;
        thread_wait(&unpacker->changed, &unpacker->lock, clock_within(LOOK_MS, deadline_ms));
    }
}

static int commit(Unpack *unpack, size_t index, Error *err)
{
    const Workspace *workspace = unpack->request->workspace;
    Layer *layer = &unpack->layers[index];
    const char *chain_id = layer->spec->chain_id;
    AUTO_LIST StringList folders = {0};
    int r = store_prepare_snapshot(&workspace->store, chain_id,
                                   index > 0 ? layer[-1].spec->chain_id : NULL, &folders, err);
    if (r <= 0)
        return r;
    const StringList lower = {folders.items + 1, folders.count - 1};
    if (layer_parents_repair(&layer->parents, layer->folder, &lower, err) < 0)
        return error_code(err);
    if (rename(layer->folder, folders.items[0]) < 0)
        return layer_path_error(err, -errno, "move a layer to", folders.items[0]);
    if ((unpack->is_small ? workspace_sync_layer(workspace, folders.items[0], err)
                          : workspace_sync(workspace, err)) < 0)
        return error_code(err);
    return store_commit_snapshot(&workspace->store, chain_id, err);
}

/* Returns 1 once the layer is in place. */
static int advance(Unpack *unpack, size_t index, Error *err)
{
    const Workspace *workspace = unpack->request->workspace;
    Layer *layer = &unpack->layers[index];
    int turn = wait_for_layer(unpack, index, err);
    if (turn <= 0)
        return turn < 0 ? turn : workspace_sync(workspace, err);
    if (layer->state == LAYER_BORROWED) {
        /* Its pull has committed it, or has given up and left it and maybe more to this one. */
        int r = store_hold_snapshot(&workspace->store, layer->spec->chain_id, err);
        return r != 0 ? r : claim_layers(unpack, index, err);
    }
    if (layer->state == LAYER_FETCHED && commit(unpack, index, err) < 0)
        return error_code(err);
    claim_release(workspace->claims, layer->spec->chain_id);
    return 1;
}

static int fetch_and_commit(Unpack *unpack, Error *err)
{
    const UnpackRequest *request = unpack->request;
    if (claim_layers(unpack, 0, err) < 0 ||
        store_write_documents(&request->workspace->store, request->ref, request->image, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < unpack->count;) {
        int r = advance(unpack, i, err);
        if (r < 0)
            return r;
        i += r > 0;
    }
    return 0;
}

static void unpack_clear(Unpack *unpack)
{
    for (size_t i = 0; i < unpack->count; i++) {
        free(unpack->layers[i].folder);
        layer_parents_clear(&unpack->layers[i].parents);
    }
    free(unpack->layers);
    free(unpack->runners);
}

int unpack_image(Unpacker *unpacker, const UnpackRequest *request, Error *err)
{
    AUTO(unpack_clear) Unpack unpack = {unpacker, request, .count = request->image->layer_count};
    unpack.layers = xcalloc(unpack.count, sizeof(Layer));
    unpack.transfer = (Transfer){unpacker->downloader, registry_source(request->registry),
                                 .received_bytes = &request->meter->done_bytes};
    for (size_t i = 0; i < unpack.count; i++) {
        unpack.layers[i].spec = &request->image->layers[i];
        unpack.image_size += request->image->layers[i].size;
    }
    if (fetch_and_commit(&unpack, err) < 0)
        fail(&unpack, err);
    for (size_t i = 0; i < unpack.runner_count; i++)
        pthread_join(unpack.runners[i], NULL);
    *err = unpack.error;
    return err->code;
}
