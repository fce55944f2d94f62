#include "state/image_progress.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "state/store.h"

#define LOCK_TIMEOUT_MS (10 * SECOND_MS)

static const char *const state_names[] = {
    [IMAGE_PENDING] = "pending",
    [IMAGE_PULLING] = "pulling",
    [IMAGE_PRESENT] = "present",
    [IMAGE_FAILED] = "failed",
};

static cJSON *record_to_json(const ImageProgress *progress)
{
    cJSON *json = cJSON_CreateObject();

    json_set_string(json, "state", state_names[progress->state]);
    json_set(json, "doneBytes", cJSON_CreateNumber((double)progress->done_bytes));
    json_set(json, "totalBytes", cJSON_CreateNumber((double)progress->total_bytes));
    json_set(json, "bytesPerSecond", cJSON_CreateNumber((double)progress->bytes_per_second));
    json_set_string(json, "cudaNeeded", progress->cuda_needed);
    if (progress->error.code < 0)
        json_set(json, "error", json_from_error(&progress->error));
    if (progress->error.code == -ENOSPC)
        json_set(json, "doesNotFit", cJSON_CreateTrue());
    return json;
}

static void record_from_json(const cJSON *json, ImageProgress *ret)
{
    ret->name = xstrdup(json->string);
    for (size_t i = 0; i < ARRAY_SIZE(state_names); i++) {
        if (text_equal(json_string(json, "state"), state_names[i]))
            ret->state = (ImageState)i;
    }
    ret->done_bytes = json_int(json, "doneBytes", 0);
    ret->total_bytes = json_int(json, "totalBytes", 0);
    ret->bytes_per_second = json_int(json, "bytesPerSecond", 0);
    ret->cuda_needed = xstrdup(json_string(json, "cudaNeeded"));
    json_to_error(json_member(json, "error"), &ret->error);
    if (json_bool(json, "doesNotFit", false))
        ret->error.code = -ENOSPC;
}

static cJSON *read_document(void)
{
    cJSON *document = NULL;
    Error ignored = {0};

    if (store_read(IMAGE_PROGRESS_PATH, &document, &ignored) < 0)
        return cJSON_CreateObject();
    return document;
}

static int replace_record(const ImageProgress *progress, Error *err)
{
    AUTO_JSON cJSON *document = read_document();
    json_set_int(document, "version", STORE_VERSION);
    json_set(json_ensure_object(document, "images"), progress->name, record_to_json(progress));
    return store_write(IMAGE_PROGRESS_PATH, document, 0644, err);
}

int image_progress_publish(const Config *config, const ImageProgress *progress, Error *err)
{
    if (file_make_directory(RUN_DIRECTORY, err) < 0)
        return error_code(err);
    AUTO_CLOSE int lock = file_lock(IMAGES_LOCK_PATH, clock_now_ms() + LOCK_TIMEOUT_MS, err);
    if (lock < 0)
        return lock;

    if (progress && replace_record(progress, err) < 0)
        return error_code(err);
    AUTO_IMAGE_PROGRESS ImageProgressList all = {0};
    AUTO_BUFFER Buffer line = {0};
    image_progress_read(&all);
    HoldState state = image_progress_hold(config, &all, &line);
    return gate_report("images", config, state, buffer_text(&line), err);
}

void image_progress_read(ImageProgressList *ret)
{
    AUTO_JSON cJSON *document = read_document();
    const cJSON *images = json_member(document, "images");
    const cJSON *record = NULL;

    *ret = (ImageProgressList){0};
    cJSON_ArrayForEach (record, images) {
        record_from_json(record, ARRAY_APPEND(ret->items, ret->count));
    }
}

const ImageProgress *image_progress_find(const ImageProgressList *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].name, name))
            return &list->items[i];
    }
    return NULL;
}

void image_progress_clear(ImageProgressList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].cuda_needed);
    }
    free(list->items);
    *list = (ImageProgressList){0};
}

char *image_size_text(int64_t bytes)
{
    if (bytes >= 999500000)
        return xasprintf("%.1f GB", (double)bytes / 1e9);
    if (bytes >= 999500)
        return xasprintf("%.0f MB", (double)bytes / 1e6);
    if (bytes >= 1000 || bytes == 0)
        return xasprintf("%.0f kB", (double)bytes / 1e3);
    return xasprintf("%d B", (int)bytes);
}

char *image_progress_figures(const ImageProgress *progress)
{
    AUTO_FREE char *done = image_size_text(progress->done_bytes);
    AUTO_FREE char *total = image_size_text(progress->total_bytes);
    int64_t rate = progress->bytes_per_second;
    Buffer text = {0};

    buffer_printf(&text, "%s of %s", done, total);
    if (rate > 0) {
        AUTO_FREE char *speed = image_size_text(rate);
        int64_t left_s = (progress->total_bytes - progress->done_bytes + rate - 1) / rate;
        buffer_printf(&text, ", %s/s, ", speed);
        if (left_s >= 120)
            buffer_printf(&text, "%" PRId64 " min left", (left_s + 30) / 60);
        else
            buffer_printf(&text, "%" PRId64 " s left", left_s);
    }
    return buffer_take(&text);
}

static void describe(const char *name, const ImageProgress *progress, Buffer *text)
{
    if (text->size > 0)
        buffer_add(text, ". ");
    if (progress->state == IMAGE_FAILED) {
        buffer_printf(text, "Image %s is unavailable: %s", name, progress->error.message);
        if (progress->error.fix[0])
            buffer_printf(text, "; %s", progress->error.fix);
        return;
    }
    buffer_printf(text, "Pulling %s", name);
    if (progress->total_bytes > 0) {
        AUTO_FREE char *figures = image_progress_figures(progress);
        buffer_printf(text, ": %s", figures);
    } else if (progress->error.code < 0) {
        buffer_printf(text, " again: %s", progress->error.message);
    }
}

HoldState image_progress_hold(const Config *config, const ImageProgressList *list,
                              Buffer *ret_message)
{
    static const ImageProgress pending = {.state = IMAGE_PENDING};
    bool pulling = false, unavailable = false;

    for (size_t i = 0; i < config->image_count; i++) {
        const ImageConfig *image = &config->images[i];
        const ImageProgress *progress = image_progress_find(list, image->name);
        if (!progress)
            progress = &pending;

        if (progress->state == IMAGE_FAILED)
            unavailable |= image->policy == IMAGE_REQUIRE;
        else if (progress->state != IMAGE_PRESENT && image->policy != IMAGE_BACKGROUND)
            pulling = true;
        else
            continue;
        describe(image->name, progress, ret_message);
    }
    if (unavailable)
        return HOLD_FAILED;
    return pulling ? HOLD_WAITING : HOLD_RELEASED;
}
