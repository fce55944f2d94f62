#include "image/unpack.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/thread.h"
#include "image/layer/layer.h"
#include "image/layer/layer_path.h"

/* Each layer at work has its buffers and, with zstd, a window of some megabytes. */
#define ACTIVE_LAYER_LIMIT 8
#define RUNNER_LIMIT 7
/* The largest layer ends last, so the others give way to it. */
#define LESSER_NICENESS 5
/* A signal handler can set the meter's flag, but wake nobody. */
#define CANCEL_LOOK_MS 200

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
    int runners_begun;
    bool needs_sync;
    Error error;
    struct Unpack *next;
} Unpack;

static void set_state(Unpack *unpack, Layer *layer, LayerState state)
{
    HOLD(&unpack->unpacker->lock);
    layer->state = state;
    pthread_cond_broadcast(&unpack->unpacker->changed);
}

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
           unpacker->active_layers >= ACTIVE_LAYER_LIMIT)
        pthread_cond_wait(&unpacker->changed, &unpacker->lock);
    if (layer) {
        layer->state = LAYER_FETCHING;
        unpacker->active_layers++;
    }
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
        if (!is_largest(unpack, layer))
            (void)setpriority(PRIO_PROCESS, 0, niceness + LESSER_NICENESS);
        if (fetch(unpack, layer, &err) < 0)
            fail(unpack, &err);

        HOLD(&unpacker->lock);
        if (err.code == 0)
            layer->state = LAYER_FETCHED;
        unpack->needs_sync = true;
        unpacker->active_layers--;
        pthread_cond_broadcast(&unpacker->changed);
    }
    return NULL;
}

static bool is_fetched_by_another(const Unpack *unpack, size_t index)
{
    for (const Unpack *other = unpack->unpacker->running; other; other = other->next) {
        if (other != unpack && index < other->count &&
            other->layers[index].state < LAYER_BORROWED &&
            text_equal(other->layers[index].spec->chain_id, unpack->layers[index].spec->chain_id))
            return true;
    }
    return false;
}

/* All at once and under the lock, so that two pulls can never wait for each other. */
static int claim_layers(Unpack *unpack, Error *err)
{
    const Workspace *workspace = unpack->request->workspace;
    int64_t total_bytes = 0;
    HOLD(&unpack->unpacker->lock);
    for (size_t i = 0; i < unpack->count; i++) {
        Layer *layer = &unpack->layers[i];
        layer->spec = &unpack->request->image->layers[i];
        int r = store_hold_snapshot(&workspace->store, layer->spec->chain_id, err);
        if (r < 0)
            return r;
        if (r > 0 || is_fetched_by_another(unpack, i)) {
            layer->state = r > 0 ? LAYER_PRESENT : LAYER_BORROWED;
            continue;
        }
        layer->folder = xasprintf("%s/%zu", workspace->path, i);
        total_bytes += layer->spec->size;
    }
    /* The unpacked size is not known yet, but it is hardly ever the smaller one. */
    if (total_bytes > 0 &&
        space_check(unpack->request->reserve, workspace->path, total_bytes, err) < 0)
        return error_code(err);
    unpack->request->meter->total_bytes = total_bytes;
    unpack->next = unpack->unpacker->running;
    unpack->unpacker->running = unpack;
    return 0;
}

static void release_claims(Unpack *unpack)
{
    HOLD(&unpack->unpacker->lock);
    Unpack **place = &unpack->unpacker->running;
    while (*place != unpack)
        place = &(*place)->next;
    *place = unpack->next;
    pthread_cond_broadcast(&unpack->unpacker->changed);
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
        if (unpack->transfer.stop || unpack->request->meter->cancelled)
            return error_errno(err, -ECANCELED, "pull");
        if (state == LAYER_BORROWED ? !is_fetched_by_another(unpack, index)
                                    : state >= LAYER_FETCHED)
            return 1;
        if (clock_left_ms(deadline_ms) == 0)
            return error_errno(err, -ETIMEDOUT, "pull");
        if (needs_sync)
            return 0;
        thread_wait(&unpacker->changed, &unpacker->lock, clock_within(CANCEL_LOOK_MS, deadline_ms));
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
    if (workspace_sync(workspace, err) < 0)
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
            set_state(unpack, &unpack->layers[i++], LAYER_PRESENT);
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
    unpack.transfer = (Transfer){unpacker->downloader, request->registry,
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
    release_claims(&unpack);
    *err = unpack.error;
    return err->code;
}
