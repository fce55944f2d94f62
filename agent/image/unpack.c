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
    LAYER_WAITING,
    LAYER_FETCHING,
    LAYER_FETCHED,
    LAYER_BORROWED, /* another image's pull is fetching it */
    LAYER_PRESENT,
} LayerState;

typedef struct Layer {
    const LayerSpec *spec;
    LayerState state;
    char *folder;
    LayerParents parents;
} Layer;

typedef struct Unpack {
    Unpacker *unpacker; /* its lock covers the layers' states, and the four last fields */
    const UnpackRequest *request;
    Transfer transfer;
    Layer *layers;
    size_t count;
    int64_t image_size;
    bool is_small;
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
    }
    if (unpack->request->for_pod)
        claim_network(unpack->request->workspace->claims, unpack->layers_at_work > 0);
    return layer;
}

static bool is_largest(const Unpack *unpack, const Layer *layer)
{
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

/* Two pulls never wait for each other: each waits only for a layer, with all below it in place. */
static int claim_layers(Unpack *unpack, Error *err)
{
    const Workspace *workspace = unpack->request->workspace;
    int64_t total_bytes = 0;
    for (size_t i = 0; i < unpack->count; i++) {
        unpack->layers[i].spec = &unpack->request->image->layers[i];
        unpack->image_size += unpack->layers[i].spec->size;
    }
    for (size_t i = 0; i < unpack->count; i++) {
        Layer *layer = &unpack->layers[i];
        /* In this order, since a claim ends only after its snapshot has been committed. */
        bool is_ours = claim_take(workspace->claims, layer->spec->chain_id, unpack->image_size);
        int r = store_hold_snapshot(&workspace->store, layer->spec->chain_id, err);
        if (r < 0)
            return r;
        if (r > 0 || !is_ours) {
            claim_release(workspace->claims, layer->spec->chain_id);
            layer->state = r > 0 ? LAYER_PRESENT : LAYER_BORROWED;
            continue;
        }
        layer->folder = xasprintf("%s/%zu", workspace->path, i);
        total_bytes += layer->spec->size;
    }
    unpack->is_small = total_bytes <= SMALL_PULL_SIZE;
    unpack->request->meter->total_bytes = total_bytes;
    /* The unpacked size is not known yet, but it is hardly ever the smaller one. */
    return total_bytes > 0
               ? space_check(unpack->request->reserve, workspace->path, total_bytes, err)
               : 0;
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
    if (layer->state == LAYER_PRESENT)
        return 0;
    if (layer->state == LAYER_BORROWED) {
        int r = store_hold_snapshot(&workspace->store, chain_id, err);
        return r != 0 ? r : error_set(err, -EINTR, "the pull that had one of its layers gave up");
    }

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

static int commit_all(Unpack *unpack, Error *err)
{
    const UnpackRequest *request = unpack->request;
    if (store_write_documents(&request->workspace->store, request->ref, request->image, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < unpack->count;) {
        int turn = wait_for_layer(unpack, i, err);
        if (turn < 0 ||
            (turn ? commit(unpack, i, err) : workspace_sync(request->workspace, err)) < 0)
            return error_code(err);
        if (turn)
            claim_release(request->workspace->claims, unpack->layers[i++].spec->chain_id);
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
}

int unpack_image(Unpacker *unpacker, const UnpackRequest *request, Error *err)
{
    AUTO(unpack_clear) Unpack unpack = {unpacker, request, .count = request->image->layer_count};
    unpack.layers = xcalloc(unpack.count, sizeof(Layer));
    unpack.transfer = (Transfer){unpacker->downloader, registry_source(request->registry),
                                 .received_bytes = &request->meter->done_bytes};
    if (claim_layers(&unpack, err) < 0)
        return error_code(err);

    pthread_t runners[RUNNER_LIMIT];
    size_t runner_count = 0;
    for (size_t i = 0; i < unpack.count && runner_count < RUNNER_LIMIT; i++) {
        if (unpack.layers[i].folder)
            runners[runner_count++] = thread_start("extract", run_layers, &unpack);
    }
    if (commit_all(&unpack, err) < 0)
        fail(&unpack, err);
    for (size_t i = 0; i < runner_count; i++)
        pthread_join(runners[i], NULL);
    *err = unpack.error;
    return err->code;
}
