/* What is written in one of the formats reads back the same, whatever the text in it. */
#include "aws/xml.h"
#include "base/codec.h"
#include "base/version.h"
#include "base/words.h"
#include "format/toml.h"
#include "format/yaml.h"
#include "unit.h"

#define ROUNDS 2000

static char *random_text(uint64_t *seed)
{
    static const char *const pieces[] = {"a",  "no", "1.20", "0644", "null", "~",   " ",  "\t",
                                         "\n", "\"", "'",    "\\",   "#",    ": ",  "- ", "[",
                                         "]",  "{",  "}",    ".",    "=",    ",",   "é",  "*",
                                         "&",  "!",  "%",    "|",    "<<",   "\x01"};
    Buffer text = {0};
    for (uint32_t count = random_below(seed, 5); count > 0; count--)
        buffer_add(&text, pieces[random_below(seed, ARRAY_SIZE(pieces))]);
    return buffer_take(&text);
}

static cJSON *random_value(uint64_t *seed, int depth)
{
    AUTO_FREE char *text = random_text(seed);
    uint32_t kind = depth == 0 ? 3 : random_below(seed, depth > 3 ? 2 : 4);
    if (kind < 2)
        return kind ? cJSON_CreateString(text) : cJSON_CreateBool(random_below(seed, 2) == 1);
    cJSON *value = kind == 2 ? cJSON_CreateArray() : cJSON_CreateObject();
    for (uint32_t count = random_below(seed, 4) + (depth == 0); count > 0; count--) {
        AUTO_FREE char *key = random_text(seed);
        if (kind == 2)
            cJSON_AddItemToArray(value, random_value(seed, depth + 1));
        else
            json_set(value, key, random_value(seed, depth + 1));
    }
    return value;
}

static void toml_reads_back(void **state)
{
    uint64_t seed = 1;
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_JSON cJSON *table = random_value(&seed, 0);
        AUTO_JSON cJSON *read = NULL;
        AUTO_FREE char *text = toml_format(table);
        Error err = {0};
        if (toml_parse(text, &read, NULL, &err) < 0 || !cJSON_Compare(table, read, true))
            fail_msg("%s\n%s", err.message, text);
    }
}

static void yaml_reads_back(void **state)
{
    uint64_t seed = 2;
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_JSON cJSON *map = random_value(&seed, 0);
        AUTO_FREE char *text = yaml_format(map);
        AUTO_YAML YamlNode documents = {0};
        Error err = {0};
        int line = 0;
        if (yaml_read(text, 1, &(YamlUsage){0}, &documents, &line, &err) < 0)
            fail_msg("%s\n%s", err.message, text);
        AUTO_JSON cJSON *read = yaml_to_json(documents.items);
        if (!cJSON_Compare(map, read, true))
            fail_msg("%s", text);
    }
}

static void words_and_base64_read_back(void **state)
{
    uint64_t seed = 3;
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FREE char *text = random_text(&seed);
        AUTO_FREE char *quoted = words_quote(text);
        AUTO_FREE char *encoded = base64_encode(text, strlen(text));
        AUTO_LIST StringList words = {0};
        AUTO_BUFFER Buffer decoded = {0};
        words_split(&words, quoted);
        assert_int_equal(words.count, 1);
        assert_string_equal(words.items[0], text);
        assert_true(!*text || base64_decode(encoded, strlen(encoded), &decoded));
        assert_string_equal(buffer_text(&decoded), text);
    }
}

static void noise_is_read_or_refused_with_a_reason(void **state)
{
    uint64_t seed = 4;
    (void)state;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        AUTO_FREE char *start = random_text(&seed);
        AUTO_FREE char *end = random_text(&seed);
        AUTO_FREE char *toml = xasprintf("%s = %s", start, end);
        AUTO_FREE char *xml = xasprintf("<a>%s<b>%s</b></a>", start, end);
        AUTO_JSON cJSON *table = NULL;
        AUTO_JSON cJSON *root = NULL;
        Error err = {0};
        assert_true(toml_parse(toml, &table, NULL, &err) == 0 ? table != NULL : *err.message);
        assert_true(xml_parse(xml, strlen(xml), &root, &err) == 0 ? root != NULL : *err.message);
    }
}

static void versions_match_by_dotted_parts(void **state)
{
    AUTO_FREE char *found = version_find("NVIDIA-Linux-x86_64-580.95.05-grid-aws.run");
    (void)state;
    assert_string_equal(found, "580.95.05");
    assert_null(version_find("x86_64 ends."));
    assert_true(version_satisfies("580.95.05", "580"));
    assert_false(version_satisfies("580.95.05", "58"));
    assert_false(version_satisfies("1.190.0", "1.19"));
    assert_true(version_satisfies("535.183.01", ">=535"));
    assert_false(version_satisfies("1.9.0", ">=1.19"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(toml_reads_back),
        cmocka_unit_test(yaml_reads_back),
        cmocka_unit_test(words_and_base64_read_back),
        cmocka_unit_test(noise_is_read_or_refused_with_a_reason),
        cmocka_unit_test(versions_match_by_dotted_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
