/* The parsers of one line: CEL, versions, durations, words, images, challenges, XML, secrets and
 * XIDs. */
#include "aws/xml.h"
#include "base/duration.h"
#include "base/redact.h"
#include "base/version.h"
#include "base/words.h"
#include "format/cel.h"
#include "fuzz.h"
#include "gpu/xids.h"
#include "image/registry/challenge.h"
#include "types/image_ref.h"

static void try_words(const char *text)
{
    AUTO_LIST StringList words = {0};
    AUTO_FREE char *quoted = words_quote(text);
    words_split(&words, quoted);
    REQUIRE(words.count == 1 && text_equal(words.items[0], text));
    words_split(&words, text);
}

static void try_image(const char *text)
{
    AUTO_FREE char *full = NULL;
    AUTO_FREE char *again = NULL;
    Error err = {0};
    if (image_ref_normalize(text, &full, &err) == 0)
        REQUIRE(image_ref_normalize(full, &again, &err) == 0 && text_equal(full, again));
}

/* Whatever a process logs, and whatever follows a real XID, that one XID is what is found. */
static void try_kernel_log(const char *text)
{
    static const char *const starts[] = {"12,1,1,-;", " ",
                                         "4,1,1,-;NVRM: Xid (PCI:0000:10:1C GPU-I:05): 79,",
                                         "4,1,1,-;NVRM: Xid (PCI:0000:10:1c"};
    LoggedXids xids = {0};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        AUTO_FREE char *record = xasprintf("%s%s", starts[i], text);
        xids_take_record(&xids, "0000:10:1c.0", record);
        REQUIRE(i < 2 ? xids.count == 0
                      : xids.count > 0 && xids.items[0].number == 79 &&
                            xids.items[0].gpu_instance == 5);
    }
    free(xids.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_JSON cJSON *challenges = cJSON_CreateObject();
    AUTO_JSON cJSON *tree = NULL;
    const CelVariable variables[] = {{"max_pods", 110}, {"ips_per_eni", 10}};
    int64_t number = 0;
    Error err = {0};
    (void)cel_evaluate_int(text, variables, ARRAY_SIZE(variables), &number, &err);
    (void)duration_parse(text, &number);
    (void)xml_parse((const char *)data, size, &tree, &err);
    challenge_parse(text, challenges);
    REQUIRE(version_compare(text, text) == 0);
    if (version_request_is_valid(text))
        (void)version_satisfies("580.95.05", text);
    free(version_find(text));
    free(redact_all(text));
    try_words(text);
    try_image(text);
    try_kernel_log(text);
    return 0;
}
