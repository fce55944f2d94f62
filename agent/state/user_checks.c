#include "state/user_checks.h"

#include "base/codec.h"
#include "state/store.h"

/* Not the command itself, which may hold a secret. */
static void digest_of(const UserCheck *check, char ret[SHA256_HEX_SIZE])
{
    AUTO_JSON cJSON *words = json_from_list(&check->command);
    AUTO_FREE char *text = json_compact(words);
    sha256_hex(text, strlen(text), ret);
}

Outcome user_check_outcome(const UserCheck *check)
{
    AUTO_JSON cJSON *all = store_read_object(USER_CHECKS_PATH);
    const cJSON *entry = json_member(json_member(all, "checks"), check->name);
    char digest[SHA256_HEX_SIZE];
    digest_of(check, digest);
    if (!text_equal(json_string(entry, "command"), digest))
        return OUTCOME_NOT_RUN;
    return json_bool(entry, "passed", false) ? OUTCOME_PASSED
           : check->only_warns               ? OUTCOME_WARNING
                                             : OUTCOME_FAILED;
}

int user_check_publish(const UserCheck *check, bool has_passed, Error *err)
{
    AUTO_JSON cJSON *all = store_read_object(USER_CHECKS_PATH);
    cJSON *entry = cJSON_CreateObject();
    char digest[SHA256_HEX_SIZE];
    digest_of(check, digest);
    json_set_string(entry, "command", digest);
    json_set(entry, "passed", cJSON_CreateBool(has_passed));
    json_set(json_ensure_object(all, "checks"), check->name, entry);
    return store_write(USER_CHECKS_PATH, all, 0644, err);
}
