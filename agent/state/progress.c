#include "state/progress.h"

#include <inttypes.h>

#include "base/clock.h"
#include "state/store.h"

/* The rate is an average in which what is older than this fades away. */
#define RATE_MEMORY_MS (5 * SECOND_MS)

static const char *const state_names[] = {
    [PROGRESS_PENDING] = "pending",
    [PROGRESS_UNDER_WAY] = "pulling",
    [PROGRESS_PRESENT] = "present",
    [PROGRESS_FAILED] = "failed",
};

static cJSON *record_to_json(const Progress *progress)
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
    if (progress->error.code == -EBADMSG)
        json_set(json, "isDamaged", cJSON_CreateTrue());
    return json;
}

static void record_from_json(const cJSON *json, Progress *ret)
{
    ret->name = xstrdup(json->string);
    for (size_t i = 0; i < ARRAY_SIZE(state_names); i++) {
        if (text_equal(json_string(json, "state"), state_names[i]))
            ret->state = (ProgressState)i;
    }
    ret->done_bytes = json_int(json, "doneBytes", 0);
    ret->total_bytes = json_int(json, "totalBytes", 0);
    ret->bytes_per_second = json_int(json, "bytesPerSecond", 0);
    ret->cuda_needed = xstrdup(json_string(json, "cudaNeeded"));
    json_to_error(json_member(json, "error"), &ret->error);
    if (json_bool(json, "doesNotFit", false))
        ret->error.code = -ENOSPC;
    if (json_bool(json, "isDamaged", false))
        ret->error.code = -EBADMSG;
}

static cJSON *read_document(const char *path)
{
    cJSON *document = NULL;
    Error ignored = {0};

    if (store_read(path, &document, &ignored) < 0)
        return cJSON_CreateObject();
    return document;
}

int progress_save(const char *path, const char *key, const Progress *progress, Error *err)
{
    AUTO_JSON cJSON *document = read_document(path);
    json_set_int(document, "version", STORE_VERSION);
    json_set(json_ensure_object(document, key), progress->name, record_to_json(progress));
    return store_write(path, document, 0644, err);
}

void progress_load(const char *path, const char *key, ProgressList *ret)
{
    AUTO_JSON cJSON *document = read_document(path);
    const cJSON *records = json_member(document, key);
    const cJSON *record = NULL;

    *ret = (ProgressList){0};
    cJSON_ArrayForEach (record, records) {
        record_from_json(record, ARRAY_APPEND(ret->items, ret->count));
    }
}

const Progress *progress_find(const ProgressList *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].name, name))
            return &list->items[i];
    }
    return NULL;
}

void progress_clear(ProgressList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].cuda_needed);
    }
    free(list->items);
    *list = (ProgressList){0};
}

void progress_measure(Progress *progress, int64_t done_bytes, int64_t start_ms, int64_t last_ms,
                      int64_t now_ms)
{
    int64_t span_ms = now_ms - last_ms;
    int64_t memory_ms = last_ms - start_ms < RATE_MEMORY_MS ? last_ms - start_ms : RATE_MEMORY_MS;
    if (span_ms > 0 && done_bytes >= progress->done_bytes)
        progress->bytes_per_second = (progress->bytes_per_second * memory_ms +
                                      (done_bytes - progress->done_bytes) * SECOND_MS) /
                                     (memory_ms + span_ms);
    progress->done_bytes = done_bytes;
}

char *progress_size_text(int64_t bytes)
{
    if (bytes >= 999500000)
        return xasprintf("%.1f GB", (double)bytes / 1e9);
    if (bytes >= 999500)
        return xasprintf("%.0f MB", (double)bytes / 1e6);
    if (bytes >= 1000 || bytes == 0)
        return xasprintf("%.0f kB", (double)bytes / 1e3);
    return xasprintf("%d B", (int)bytes);
}

char *progress_figures(const Progress *progress)
{
    AUTO_FREE char *done = progress_size_text(progress->done_bytes);
    AUTO_FREE char *total = progress_size_text(progress->total_bytes);
    int64_t rate = progress->bytes_per_second;
    Buffer text = {0};

    buffer_printf(&text, "%s of %s", done, total);
    if (rate > 0) {
        AUTO_FREE char *speed = progress_size_text(rate);
        int64_t left_s = (progress->total_bytes - progress->done_bytes + rate - 1) / rate;
        buffer_printf(&text, ", %s/s, ", speed);
        if (left_s >= 120)
            buffer_printf(&text, "%" PRId64 " min left", (left_s + 30) / 60);
        else
            buffer_printf(&text, "%" PRId64 " s left", left_s);
    }
    return buffer_take(&text);
}

static void describe(ProgressSum *sum, const char *name, const Progress *progress)
{
    Buffer *text = &sum->line;
    if (text->size > 0)
        buffer_add(text, ". ");
    if (progress->state == PROGRESS_FAILED) {
        buffer_printf(text, "%s %s is unavailable", sum->noun, name);
    } else if (progress->total_bytes > 0) {
        AUTO_FREE char *figures = progress_figures(progress);
        buffer_printf(text, "%s %s: %s", sum->verb, name, figures);
        return;
    } else {
        buffer_printf(text, "%s %s%s", sum->verb, name, progress->error.code < 0 ? " again" : "");
    }
    if (progress->error.code < 0)
        buffer_printf(text, ": %s%s%s", progress->error.message, *progress->error.fix ? "; " : "",
                      progress->error.fix);
}

void progress_add_up(ProgressSum *sum, const char *name, Policy policy, const Progress *progress)
{
    static const Progress pending = {.state = PROGRESS_PENDING};
    progress = progress ? progress : &pending;
    bool has_failed = progress->state == PROGRESS_FAILED;
    if (progress->state == PROGRESS_PRESENT || (!has_failed && policy == POLICY_BACKGROUND))
        return;
    if (has_failed && policy == POLICY_REQUIRE)
        sum->state = HOLD_FAILED;
    else if (!has_failed && sum->state == HOLD_RELEASED)
        sum->state = HOLD_WAITING;
    describe(sum, name, progress);
}
