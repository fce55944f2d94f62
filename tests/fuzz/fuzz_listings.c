/* What S3 and the Hub say of a model: its listing, and each file's checksum. */
#include "base/clock.h"
#include "common/jail.h"
#include "common/peer.h"
#include "common/script.h"
#include "models/store.h"

#define TOKEN "hf_secret"

/* Each retry takes a piece, so retries end without any pause. */
void __wrap_clock_sleep_ms(int64_t duration_ms);
void __wrap_clock_sleep_ms(int64_t duration_ms)
{
    (void)duration_ms;
}

static void open_first(ModelStore *store, const Listing *listing)
{
    RemoteFile remote = {store, listing->files, .handle = http_new_handle()};
    Source source;
    Error err = {0};
    if (store->open_file(&remote, &source, &err) == 0 && remote.checksum.part_count > 1)
        (void)store->measure_parts(&remote, &err);
    free(remote.checksum.part_sizes);
    curl_easy_cleanup(remote.handle);
}

static void read_listing(const char *text)
{
    AUTO_MODEL_SOURCE ModelSource source = {0};
    AUTO(model_config_clear) ModelConfig model = {.source = text};
    AUTO_LISTING Listing listing = {.model = &model};
    Error err = {0};
    list_adopt(&model.exclude, script_next_text());
    EXPECT(model_source_parse(text, &source, &err) == 0);
    int64_t deadline_ms = clock_now_ms() + 2 * SECOND_MS;
    ModelStore *store = source.is_hub ? store_for_hub(&source, TOKEN, "HF_TOKEN", deadline_ms)
                                      : store_for_s3(&source, "us-west-2", deadline_ms);
    bool is_listed = store->list(store, &listing, &err) == 0 && listing_finish(&listing, &err) == 0;
    EXPECT(is_listed || (*err.message && *err.fix));
    for (size_t i = 0; is_listed && i < listing.count; i++) {
        AUTO_FREE char *closed = xasprintf("/%s/", listing.files[i].path);
        EXPECT(!strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../"));
        EXPECT(listing.files[i].size >= 0 &&
               listing_find(&listing, listing.files[i].path) == &listing.files[i]);
    }
    if (is_listed)
        open_first(store, &listing);
    store->free(store);
}

static void read_s3(void)
{
    read_listing("s3://bucket/m/");
}

static void read_hub(void)
{
    read_listing("hf://org/name@main");
}

/* One spelling for each source: it reads as itself. */
static void read_source(void)
{
    AUTO_FREE char *text = script_next_text();
    AUTO_MODEL_SOURCE ModelSource first = {0};
    AUTO_MODEL_SOURCE ModelSource second = {0};
    Error err = {0};
    if (model_source_parse(text, &first, &err) < 0)
        return;
    AUTO_FREE char *normal = model_source_format(&first);
    EXPECT(model_source_parse(normal, &second, &err) == 0 &&
           text_equal(first.place, second.place) && text_equal(first.part, second.part));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    clearenv();
    setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", PEER_URL, 1);
    setenv("AWS_ENDPOINT_URL", PEER_URL, 1);
    setenv("HF_ENDPOINT", PEER_URL, 1);
    setenv("AWS_ACCESS_KEY_ID", "key", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    jail_build();
    peer_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Reader readers[] = {{"s3", read_s3}, {"hub", read_hub}, {"source", read_source}};
    script_run(data, size, readers, ARRAY_SIZE(readers));
    return 0;
}
