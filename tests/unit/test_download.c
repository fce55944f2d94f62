/* The downloader against a source in memory, which breaks, refuses and misleads by a seed. */
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"
#include "net/download_file.h"
#include "net/pace.h"

#define MIB ((int64_t)1 << 20)
#define PIECE 250000

typedef struct Server {
    int64_t size;
    bool has_ranges;
    bool tells_size;
    bool has_many_etags;
    int faults_left;
    uint64_t seed;
    pthread_mutex_t lock;
    int requests;
} Server;

static uint8_t content[14 * MIB];

static int fill_content(void **state)
{
    uint64_t seed = 1;
    (void)state;
    for (size_t i = 0; i < sizeof(content); i += 97)
        content[i] = (uint8_t)random_below(&seed, 256);
    return 0;
}

static const char *host(void *context, size_t place)
{
    (void)context;
    return place == 0 ? "server" : NULL;
}

/* Gives after how many bytes the reply breaks, of which 0 is a refusal. */
static int64_t begin(Server *server, Reply *reply)
{
    HOLD(&server->lock);
    list_printf(&reply->http.headers, "ETag: %d", server->has_many_etags ? server->requests : 0);
    server->requests++;
    if (server->faults_left == 0 || random_below(&server->seed, 2))
        return INT64_MAX;
    server->faults_left--;
    return random_below(&server->seed, 3) * (int64_t)random_below(&server->seed, 3 * MIB);
}

static int send_range(void *context, const RangeRequest *request, Reply *reply, Error *err)
{
    Server *server = context;
    const Sink *sink = &request->exchange.sink;
    int64_t first = 0, end = server->size, limit = begin(server, reply);
    bool is_range = server->has_ranges && request->exchange.header;
    if (is_range) {
        char *rest;
        first = strtoll(text_after(request->exchange.header, "Range: bytes="), &rest, 10);
        end = MIN(end, strtoll(rest + 1, NULL, 10) + 1);
    }
    reply->http.status = limit == 0 ? 503 : is_range ? 206 : 200;
    reply->range_start = is_range ? first : -1;
    reply->total_size = server->tells_size ? server->size : -1;
    if (is_range && first >= end)
        return error_set(err, -ERANGE, "416");
    for (int64_t at = first; at < end || limit == 0; at += PIECE) {
        if (at - first >= limit ||
            !sink->receive(sink->context, reply, content + at, (size_t)MIN(PIECE, end - at)))
            return error_set(err, -ECONNRESET, "broken");
    }
    return 0;
}

static void expect_whole(Server *server, const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/file", folder);
    AUTO_BUFFER Buffer file = {0};
    Error err = {0};
    if (download_file((Source){host, send_range, server, .deadline_ms = NO_DEADLINE}, "", path,
                      &err) < 0)
        fail_msg("%" PRId64 " bytes: %s", server->size, err.message);
    assert_int_equal(file_read(path, SIZE_MAX, &file, &err), 0);
    assert_int_equal(file.size, server->size);
    assert_true(memcmp(buffer_text(&file), content, file.size) == 0);
}

static void any_server_gives_the_whole_file(void **state)
{
    static const int64_t sizes[] = {0, 1, 4 * MIB, 4 * MIB + 1, 8 * MIB, 13 * MIB + 5};
    for (uint64_t seed = 0; seed < 4 * ARRAY_SIZE(sizes); seed++) {
        Server server = {sizes[seed / 4], seed & 1, seed & 2, .faults_left = 3, .seed = seed};
        expect_whole(&server, *state);
    }
}

static void a_sound_server_gets_one_request_a_range(void **state)
{
    Server server = {13 * MIB, true, .tells_size = true};
    expect_whole(&server, *state);
    assert_int_equal(server.requests, 4);
}

static void replies_with_two_etags_are_never_joined(void **state)
{
    Server server = {5 * MIB, true, true, .has_many_etags = true};
    expect_whole(&server, *state);
    assert_int_equal(server.requests, 3);
}

static void a_burst_of_refusals_halves_the_connections_once(void **state)
{
    Pace pace = pace_new(28);
    (void)state;
    pace.serving = 20;
    for (int i = 0; i < 8; i++)
        pace_note_refusal(&pace, (Refusal){0, i == 5 ? 3000 : 0, true}, 100);
    assert_int_equal(pace.limit, 14);
    assert_int_equal(pace.paused_until_ms, 3100);
    for (int i = 0; i < 40; i++)
        pace_note_success(&pace);
    assert_int_equal(pace.limit, 28);
}

/* Keeps as many requests under way as both sides allow. Gives the mean limit. */
static int press(int allowed, uint32_t errors_in_100, bool says_so, int *ret_refusals)
{
    Pace pace = pace_new(28);
    uint64_t seed = 1;
    int sum = 0;
    for (int range = 0; range < 2000; range++) {
        pace.serving = MIN(pace.limit, allowed) - 1;
        pace_note_serving(&pace);
        if (pace.limit > allowed || random_below(&seed, 100) < errors_in_100) {
            pace_note_refusal(&pace, (Refusal){pace.generation, 0, says_so}, 0);
            ++*ret_refusals;
        }
        sum += pace.limit;
        pace_note_success(&pace);
    }
    return (sum + 1000) / 2000;
}

static void a_limit_is_probed_ever_more_rarely(void **state)
{
    (void)state;
    for (int says_so = 0; says_so < 2; says_so++) {
        int refusals = 0;
        assert_int_equal(press(4, 0, says_so, &refusals), 4);
        assert_in_range(refusals, 5, 15);
    }
}

static void chance_errors_are_not_taken_for_a_limit(void **state)
{
    int refusals = 0;
    (void)state;
    assert_in_range(press(100, 5, false, &refusals), 18, 28);
}

static void a_request_lags_only_behind_its_peers(void **state)
{
    Pace pace = pace_new(28);
    (void)state;
    assert_true(pace_is_lagging(&pace, 200000, 1200));
    assert_true(pace_is_lagging(&pace, 4 * MIB - 1, 5000));
    for (int i = 0; i < 5; i++)
        pace_note_rate(&pace, 200000, 1200);
    assert_false(pace_is_lagging(&pace, 200000, 1200));
    assert_true(pace_is_lagging(&pace, 0, 1200));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(any_server_gives_the_whole_file),
        scratch_test(a_sound_server_gets_one_request_a_range),
        scratch_test(replies_with_two_etags_are_never_joined),
        cmocka_unit_test(a_burst_of_refusals_halves_the_connections_once),
        cmocka_unit_test(a_limit_is_probed_ever_more_rarely),
        cmocka_unit_test(chance_errors_are_not_taken_for_a_limit),
        cmocka_unit_test(a_request_lags_only_behind_its_peers),
    };
    return cmocka_run_group_tests(tests, fill_content, NULL);
}
