/* The readers of what a registry and its settings say. */
#include "unit.h"

#include "image/registry/challenge.h"
#include "image/registry/hosts.h"
#include "image/registry/manifest.h"
#include "image/use_cri.h"

#define HEX(digit) HEX_16(digit) HEX_16(digit) HEX_16(digit) HEX_16(digit)
#define HEX_16(d) d d d d d d d d d d d d d d d d
#define GZIP_LAYER(digit)                                                                          \
    "{\"mediaType\": \"application/vnd.oci.image.layer.v1.tar+gzip\", \"size\": 7, "               \
    "\"digest\": \"sha256:" HEX(digit) "\"}"

static const char hosts_text[] = "server = 'https://origin.example/base/'\n"
                                 "[host.'http://cache:5000']\n"
                                 "capabilities = ['pull']\n"
                                 "header = {x-a = ['1', '2']}\n"
                                 "[host.'mirror.example/v2/hub']\n"
                                 "override_path = true\n"
                                 "ca = ['ca.pem', '/etc/other.pem']\n"
                                 "client = [['me.crt', 'me.key']]\n";
static const char challenge_text[] =
    "Basic realm=lab, BEARER Realm=\"https://a/t?x=1,2\" , scope=\"a \\\"b\\\"\"";
static const char manifest_text[] = "{\"layers\": [" GZIP_LAYER("1") ", " GZIP_LAYER("2") "]}";
static const char config_text[] =
    "{\"rootfs\": {\"diff_ids\": [\"sha256:" HEX("a") "\", \"sha256:" HEX("b") "\"]}}";

static char *mutate(const char *text, uint64_t *seed)
{
    static const char letters[] = "\"'\\,=[]{}/:.- \n0a";
    char *copy = xstrdup(text);
    size_t length = strlen(copy);
    for (uint32_t edits = 1 + random_below(seed, 3); edits > 0; edits--)
        copy[random_below(seed, (uint32_t)length)] = letters[random_below(seed, sizeof(letters))];
    return copy;
}

static void challenges_are_read_by_scheme(void **state)
{
    AUTO_JSON cJSON *challenges = cJSON_CreateObject();
    (void)state;
    challenge_parse(challenge_text, challenges);
    assert_string_equal(json_string(challenges, "basic.realm"), "lab");
    assert_string_equal(json_string(challenges, "bearer.realm"), "https://a/t?x=1,2");
    assert_string_equal(json_string(challenges, "bearer.scope"), "a \"b\"");
}

static void hosts_keep_their_order_with_the_server_last(void **state)
{
    AUTO_HOSTS HostList hosts = {0};
    Error err = {0};
    (void)state;
    assert_int_equal(hosts_parse(hosts_text, "/d", "origin.example", &hosts, &err), 0);
    assert_int_equal(hosts.count, 3);
    const Host *cache = &hosts.items[0], *mirror = &hosts.items[1], *server = &hosts.items[2];
    assert_string_equal(cache->url, "http://cache:5000/v2");
    assert_true(cache->can_pull && !cache->can_resolve && cache->is_mirror);
    assert_string_equal(cache->headers.items[1], "x-a: 2");
    assert_string_equal(mirror->url, "https://mirror.example/v2/hub");
    assert_string_equal(mirror->ca_files.items[0], "/d/ca.pem");
    assert_string_equal(mirror->ca_files.items[1], "/etc/other.pem");
    assert_string_equal(mirror->client_key, "/d/me.key");
    assert_string_equal(server->url, "https://origin.example/base/v2");
    assert_true(server->can_resolve && !server->is_mirror && !server->skip_verify);
}

static void only_this_machine_may_do_without_tls(void **state)
{
    static const char *const cases[][2] = {{"docker.io", "https://registry-1.docker.io/v2"},
                                           {"localhost:5000", "http://localhost:5000/v2"},
                                           {"127.0.0.1:5000", "http://127.0.0.1:5000/v2"},
                                           {"127.example.com", "https://127.example.com/v2"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_HOSTS HostList hosts = {0};
        Error err = {0};
        assert_int_equal(hosts_load(*state, cases[i][0], &hosts, &err), 0);
        assert_string_equal(hosts.items[hosts.count - 1].url, cases[i][1]);
        assert_int_equal(hosts.items[0].skip_verify, hosts.count == 2);
    }
}

static void a_folder_without_hosts_toml_gives_its_certificates(void **state)
{
    AUTO_FREE char *path = xasprintf("%s/_default/ca.crt", (char *)*state);
    AUTO_FREE char *directories = xasprintf("/nonexistent:%s", (char *)*state);
    AUTO_HOSTS HostList hosts = {0};
    Error err = {0};
    assert_int_equal(file_write_text(path, "", 0644, &err), 1);
    assert_int_equal(hosts_load(directories, "any.example", &hosts, &err), 0);
    assert_string_equal(hosts.items[0].ca_files.items[0], path);
}

static void login_patterns_match_as_the_kubelets_do(void **state)
{
    static const struct {
        const char *pattern, *image;
        bool matches;
    } cases[] = {
        {"https://index.docker.io/v1/", "busybox", true},
        {"*.dkr.ecr.*.amazonaws.com", "1.dkr.ecr.us-west-2.amazonaws.com/a", true},
        {"*.example", "a.b.example/app", false},
        {"a.example", "a.example.evil.test/app", false},
        {"a.example", "a.example:5000/app", false},
        {"a.example:5000/team", "a.example:5000/team/app", true},
        {"a.example/team", "a.example/other/app", false},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_IMAGE_REF ImageRef ref = {0};
        Error err = {0};
        assert_int_equal(image_ref_parse(cases[i].image, &ref, &err), 0);
        if (logins_pattern_matches(cases[i].pattern, &ref) != cases[i].matches)
            fail_msg("%s and %s", cases[i].pattern, cases[i].image);
    }
}

#define ENTRY(digit, platform)                                                                     \
    "{\"digest\": \"sha256:" HEX(digit) "\", \"platform\": {" platform "}}"
#define LINUX_ON(architecture) "\"os\": \"linux\", \"architecture\": \"" architecture "\""

static void an_index_gives_the_baseline_variant(void **state)
{
    static const char *const entries[] = {
        ENTRY("1", LINUX_ON("amd64") ", \"variant\": \"v3\""),
        ENTRY("2", "\"os\": \"windows\", \"architecture\": \"amd64\""),
        ENTRY("3", LINUX_ON("arm64") ", \"variant\": \"v8\""),
        ENTRY("4", LINUX_ON("amd64")),
    };
    AUTO_JSON cJSON *index = cJSON_CreateObject();
    cJSON *manifests = cJSON_AddArrayToObject(index, "manifests");
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        cJSON_AddItemToArray(manifests, cJSON_Parse(entries[i]));
    assert_string_equal(manifest_choose(index, "amd64"), "sha256:" HEX("4"));
    assert_string_equal(manifest_choose(index, "arm64"), "sha256:" HEX("3"));
    assert_null(manifest_choose(index, "s390x"));
}

static void damaged_input_is_refused_or_gives_sound_values(void **state)
{
    int images_read = 0;
    (void)state;
    for (uint64_t round = 0; round < 5000; round++) {
        uint64_t seed = round;
        Error err = {0};
        AUTO_FREE char *header = mutate(challenge_text, &seed);
        AUTO_JSON cJSON *challenges = cJSON_CreateObject();
        challenge_parse(header, challenges);
        assert_true(!challenges->child || cJSON_IsObject(challenges->child));

        AUTO_FREE char *toml = mutate(hosts_text, &seed);
        AUTO_HOSTS HostList hosts = {0};
        int r = hosts_parse(toml, "/d", "origin.example", &hosts, &err);
        assert_true(r == PULL_USE_CRI || (r == 0 && hosts.count > 0));
        for (size_t i = 0; r == 0 && i < hosts.count; i++)
            assert_contains(hosts.items[i].url, "://");

        AUTO_FREE char *text = mutate(manifest_text, &seed);
        AUTO_JSON cJSON *manifest = cJSON_Parse(text);
        AUTO_JSON cJSON *config = cJSON_Parse(config_text);
        AUTO_IMAGE Image image = {0};
        images_read += manifest_read_layers(manifest, config, &image, &err) == 0;
        for (size_t i = 0; i < image.layer_count; i++)
            assert_true(image_digest_is_valid(image.layers[i].digest) && image.layers[i].size > 0);
    }
    assert_true(images_read > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(challenges_are_read_by_scheme),
        cmocka_unit_test(hosts_keep_their_order_with_the_server_last),
        scratch_test(only_this_machine_may_do_without_tls),
        scratch_test(a_folder_without_hosts_toml_gives_its_certificates),
        cmocka_unit_test(login_patterns_match_as_the_kubelets_do),
        cmocka_unit_test(an_index_gives_the_baseline_variant),
        cmocka_unit_test(damaged_input_is_refused_or_gives_sound_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
