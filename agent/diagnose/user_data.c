#include "diagnose/user_data.h"

#include "format/json.h"

#define RESULT_PATH "/run/cloud-init/result.json"

/* An error reads "('scripts_user', RuntimeError('Runparts: 1 failures (part-002) in 2 attempted
 * commands'))". */
void user_data_add_failures(Diagnostics *ret)
{
    AUTO_JSON cJSON *result = NULL;
    AUTO_LIST StringList errors = {0};
    Error not_yet = {0};
    (void)json_read_file(RESULT_PATH, &result, &not_yet);
    json_strings(result, "v1.errors", &errors);
    for (size_t i = 0; i < errors.count; i++) {
        const char *text = errors.items[i], *failures = strstr(text, "failures (");
        if (!text_after(text, "('scripts") && !text_after(text, "('bootcmd") &&
            !text_after(text, "('runcmd"))
            continue;
        /* The rest can quote a command and its output. */
        const char *name = failures ? failures + strlen("failures (") : text + strlen("('");
        AUTO_FREE char *names = text_one_line(xstrndup(name, strcspn(name, ")'")));
        diagnostics_add(ret, SEVERITY_WARNING, "UserDataFailed", (Origin){0},
                        "see /var/log/cloud-init-output.log, and add a check if the node must not "
                        "join without it",
                        "a script of the userData has failed: %.200s", names);
    }
}
