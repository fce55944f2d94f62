#include "serve/health.h"

#include "base/clock.h"
#include "base/log.h"
#include "state/files.h"

#define SILENCE_LIMIT_MS (2 * MINUTE_MS)
#define RESTART_PAUSE_MS (5 * SECOND_MS)

void health_open(Health *ret)
{
    Error none = {0};
    *ret = (Health){0};
    if (json_read_file(GPU_FAULTS_PATH, &ret->faults, &none) < 0)
        ret->faults = cJSON_CreateObject();
}

int health_fd(const Health *health)
{
    return health->running ? health->child.output_fd : -1;
}

static void note_fault(Health *health, int64_t position, Error fault)
{
    AUTO_FREE char *key = xasprintf("%lld", (long long)position);
    Error err = {0};
    if (json_member(health->faults, key))
        return;
    (void)error_wrap(&fault, "GPU %s", key);
    log_error(&fault);
    json_set(health->faults, key, json_from_error(&fault));
    if (json_write_file(GPU_FAULTS_PATH, health->faults, 0644, &err) < 0)
        log_error(&err);
}

static void stop_child(Health *health, int64_t pause_ms)
{
    (void)process_finish(&health->child, clock_now_ms());
    buffer_clear(&health->unread);
    health->running = false;
    health->next_ms = clock_now_ms() + pause_ms;
}

static void take_lines(Health *health)
{
    char *rest = health->unread.data;
    for (char *end; rest && (end = strchr(rest, '\n')); rest = end + 1) {
        AUTO_JSON cJSON *line = cJSON_ParseWithLength(rest, (size_t)(end - rest));
        Error fault = {0};
        json_to_error(line, &fault);
        if (json_member(line, "position"))
            note_fault(health, json_int(line, "position", 0), fault);
        health->next_ms = clock_now_ms() + SILENCE_LIMIT_MS;
    }
    AUTO_FREE char *partial = xstrdup(rest ? rest : "");
    buffer_clear(&health->unread);
    buffer_add(&health->unread, partial);
}

static void read_child(Health *health, size_t gpu_count)
{
    char chunk[4096];
    ssize_t size;
    while ((size = read(health->child.output_fd, chunk, sizeof(chunk))) > 0)
        buffer_append(&health->unread, chunk, (size_t)size);
    take_lines(health);
    if (size != 0 && clock_left_ms(health->next_ms) > 0)
        return;

    Error hang = {0};
    (void)error_set(&hang, -ETIMEDOUT, "the driver has not answered for two minutes");
    (void)error_fix(&hang, "replace the instance; dmesg may name an Xid");
    for (size_t i = 0; i < gpu_count && size != 0; i++)
        note_fault(health, (int64_t)i, hang);
    stop_child(health, RESTART_PAUSE_MS);
}

static size_t count_sound(const GpuInventory *inventory)
{
    size_t count = 0;
    for (size_t i = 0; i < inventory->count; i++)
        count += inventory->gpus[i].fault.code == 0;
    return count;
}

static void start_child(Health *health)
{
    Error err = {0};
    health->running =
        process_start(ARGV(process_self(), "gpu-watch"), NULL, &health->child, &err) == 0;
    health->next_ms = clock_now_ms() + (health->running ? SILENCE_LIMIT_MS : RESTART_PAUSE_MS);
    if (!health->running)
        log_error(&err);
}

void health_tend(Health *health, GpuInventory *inventory, int64_t *wake_ms)
{
    size_t passed = count_sound(inventory);
    if (health->running)
        read_child(health, inventory->count);
    if (health->running && passed != health->watched)
        stop_child(health, 0);

    for (size_t i = 0; i < inventory->count; i++) {
        AUTO_FREE char *key = xasprintf("%zu", i);
        if (json_member(health->faults, key))
            json_to_error(json_member(health->faults, key), &inventory->gpus[i].fault);
    }
    if (!health->running && count_sound(inventory) == 0)
        return;
    if (!health->running && clock_left_ms(health->next_ms) == 0) {
        health->watched = passed;
        start_child(health);
    }
    if (health->next_ms < *wake_ms)
        *wake_ms = health->next_ms;
}
