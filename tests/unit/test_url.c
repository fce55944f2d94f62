#include "net/url.h"
#include "unit.h"

static void a_url_is_split_into_its_parts(void **state)
{
    static const char *const cases[][2] = {
        {"https://a.example", "https a.example 443 a.example / "},
        {"HTTP://u:p@a.example:8080/x/../%20?q=%2F#f",
         "http a.example 8080 a.example:8080 /x/../%20 q=%2F"},
        {"https://[fd00::1]:443/v2", "https [fd00::1] 443 [fd00::1]:443 /v2 "},
        {"localhost:5000/v2", "https localhost 5000 localhost:5000 /v2 "},
        {"https://a.example:port/", "     "},
        {"", "     "},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_URL Url url = {0};
        assert_int_equal(url_parse(cases[i][0], &url), cases[i][1][0] != ' ');
        AUTO_FREE char *parts = xasprintf("%s %s %s %s %s %s", url.scheme, url.host, url.port,
                                          url.authority, url.path, url.query);
        assert_string_equal(parts, cases[i][1]);
    }
}

static void an_origin_is_the_scheme_the_host_and_the_port(void **state)
{
    static const char *const same[] = {"https://a.example", "https://a.example:443/blobs",
                                       "HTTPS://A.Example/", "https://a.example?x",
                                       "https://user@a.example/"};
    static const char *const other[] = {"http://a.example/",
                                        "http://a.example:443/",
                                        "https://a.example:444/",
                                        "https://a.example.b.example/",
                                        "https://a.example@b.example/",
                                        "https://a.example:443@b.example/",
                                        "https://b.example#@a.example/",
                                        "https://",
                                        ""};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(same); i++)
        assert_true(url_same_origin("https://a.example/v2", same[i]));
    for (size_t i = 0; i < ARRAY_SIZE(other); i++)
        assert_false(url_same_origin("https://a.example/v2", other[i]));
    assert_false(url_same_origin("https://", "https://"));
}

static void no_secret_of_a_url_is_logged(void **state)
{
    static const char *const cases[][2] = {
        {"https://user:secret@a.example:8443/x?secret#secret", "https://a.example:8443/x"},
        {"https://user:sec/ret@a.example/x", "(a malformed URL)"},
        {"https://user:sec#ret@a.example/x", "(a malformed URL)"},
        {"https://a.example/blobs/x@sha256:0", "https://a.example/blobs/x@sha256:0"},
        {"https://a.example", "https://a.example"},
        {"s3://bucket/key?secret", "s3://bucket/key"},
        {"/srv/a@b", "/srv/a@b"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *shown = url_loggable(cases[i][0]);
        assert_string_equal(shown, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_split_into_its_parts),
        cmocka_unit_test(an_origin_is_the_scheme_the_host_and_the_port),
        cmocka_unit_test(no_secret_of_a_url_is_logged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
