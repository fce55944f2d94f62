#include "state/aws_answers.h"

#include "base/clock.h"
#include "state/files.h"

/* Shorter than it takes to delete a cluster and make another of its name. */
#define FRESH_MS (10 * MINUTE_MS)

cJSON *aws_answer_find(const char *action, const char *question)
{
    AUTO_FREE char *path = xasprintf(AWS_ANSWER_PATH_PREFIX "%s.json", action);
    AUTO_JSON cJSON *kept = NULL;
    Error ignored = {0};
    if (json_read_file(path, &kept, &ignored) < 0 ||
        !text_equal(json_string(kept, "question"), question) ||
        json_int(kept, "staleMs", 0) <= clock_now_ms())
        return NULL;
    return cJSON_DetachItemFromObjectCaseSensitive(kept, "answer");
}

void aws_answer_keep(const char *action, const char *question, const cJSON *answer)
{
    AUTO_FREE char *path = xasprintf(AWS_ANSWER_PATH_PREFIX "%s.json", action);
    AUTO_JSON cJSON *kept = cJSON_CreateObject();
    Error ignored = {0};
    json_set_string(kept, "question", question);
    json_set_int(kept, "staleMs", clock_now_ms() + FRESH_MS);
    json_set(kept, "answer", cJSON_Duplicate(answer, true));
    (void)json_write_file(path, kept, 0600, &ignored);
}
