#include "models/listing.h"
#include "unit.h"

static char *random_path(uint64_t *seed)
{
    static const char *const pieces[] = {"a", "b", "b.c", "/", "/", ".", "..", " ", "\n", "*"};
    Buffer path = {0};
    for (uint32_t count = random_below(seed, 6); count > 0; count--)
        buffer_add(&path, pieces[random_below(seed, ARRAY_SIZE(pieces))]);
    return buffer_take(&path);
}

/* The file system is the judge: each accepted file can be made, and under its very own name. */
static void an_accepted_listing_can_be_written_inside_its_directory(void **state)
{
    uint64_t seed = 16;
    int accepted = 0;
    for (int round = 0; round < 1000; round++) {
        AUTO_LISTING Listing listing = {.model = &(ModelConfig){0}};
        AUTO_FREE char *root = xasprintf("%s/%d", (char *)*state, round);
        Error err = {0};
        for (int i = 0; i < 4; i++) {
            AUTO_FREE char *path = random_path(&seed);
            assert_true(listing_add(&listing, path, "v", 1, &err) == 0 || *err.fix);
        }
        if (listing_finish(&listing, &err) < 0)
            continue;
        accepted++;
        for (size_t i = 0; i < listing.count; i++) {
            AUTO_FREE char *path = xasprintf("%s/%s", root, listing.files[i].path);
            assert_int_equal(file_link(path, "target", &err), 1);
            AUTO_FREE char *parent = path_parent(path);
            AUTO_FREE char *real = realpath(parent, NULL);
            assert_string_equal(real, parent);
            assert_true(path_is_within(real, root));
        }
    }
    assert_true(accepted > 500);
}

static char *digest_of(const char *first, const char *second, const char *version, int64_t size)
{
    AUTO_LISTING Listing listing = {.model = &(ModelConfig){0}};
    Error err = {0};
    assert_true(listing_add(&listing, first, version, size, &err) == 0 &&
                listing_add(&listing, second, version, size, &err) == 0 &&
                listing_finish(&listing, &err) == 0);
    return xstrdup(listing.digest);
}

static void the_digest_follows_the_files_and_not_their_order(void **state)
{
    AUTO_FREE char *plain = digest_of("a", "b", "1", 1);
    AUTO_FREE char *turned = digest_of("b", "a", "1", 1);
    AUTO_LIST StringList others = {0};
    (void)state;
    list_adopt(&others, digest_of("a", "c", "1", 1));
    list_adopt(&others, digest_of("a", "b", "2", 1));
    list_adopt(&others, digest_of("a", "b", "1", 2));
    assert_string_equal(plain, turned);
    assert_false(list_contains(&others, plain));
}

static void one_file_past_the_limit_is_refused(void **state)
{
    AUTO_LISTING Listing listing = {.model = &(ModelConfig){0}};
    Error err = {0};
    (void)state;
    while (listing_add(&listing, "a", "v", 1, &err) == 0)
        continue;
    assert_int_equal(listing.count, MODEL_FILE_LIMIT);
    assert_contains(err.message, "more than 100000 files");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(an_accepted_listing_can_be_written_inside_its_directory),
        cmocka_unit_test(the_digest_follows_the_files_and_not_their_order),
        cmocka_unit_test(one_file_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
