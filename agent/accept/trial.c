#include "accept/trial.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/process.h"

#define LOOK_EVERY_MS SECOND_MS
#define CALL_TIMEOUT_MS MINUTE_MS
/* Deleting waits until the instance is gone. */
#define DELETE_TIMEOUT_MS (15 * MINUTE_MS)
/* Progress has figures that change with every look. */
#define TELL_EVERY_MS (15 * SECOND_MS)

volatile sig_atomic_t trial_is_interrupted;

int trial_kubectl(const Trial *trial, const char *const arguments[], const cJSON *input,
                  cJSON **ret, Error *err)
{
    AUTO_LIST StringList argv = {0};
    AUTO_BUFFER Buffer output = {0};
    AUTO_BUFFER Buffer errors = {0};
    AUTO_FREE char *text = input ? json_compact(input) : NULL;
    list_add(&argv, "kubectl");
    for (const char *const *word = arguments; *word; word++)
        list_add(&argv, *word);
    /* Named each time, since another terminal can change the current one. */
    if (trial->context)
        list_printf(&argv, "--context=%s", trial->context);
    list_printf(&argv, "--namespace=%s", trial->name);
    if (ret)
        list_add(&argv, "--output=json");
    int64_t timeout_ms = text_equal(*arguments, "delete") ? DELETE_TIMEOUT_MS : CALL_TIMEOUT_MS;
    const Command command = {(const char *const *)argv.items, .input = text, &output, &errors,
                             .deadline_ms = clock_now_ms() + timeout_ms};
    if (process_run(&command, err) < 0 ||
        (ret && json_parse(buffer_text(&output), output.size, ret, err) < 0))
        return error_fix(
            err,
            err->code == -ENOENT
                ? "install kubectl"
                : "log in to the cluster as an administrator; it needs Karpenter 1.0 or later");
    return 0;
}

int trial_await(Trial *trial, TrialLook *look, void *context, Error *err)
{
    int64_t deadline_ms = clock_now_ms() + trial->timeout_ms,
            next_word_ms = clock_now_ms() + TELL_EVERY_MS;
    AUTO_FREE char *told = NULL;
    while (!trial_is_interrupted) {
        int r = look(trial, context, err);
        if (r != 0)
            return r < 0 ? r : 0;
        if (clock_left_ms(deadline_ms) == 0)
            return error_wrap(err, "after %lld s", (long long)(trial->timeout_ms / SECOND_MS));
        if (clock_left_ms(next_word_ms) == 0 && !text_equal(told, err->message)) {
            text_replace(&told, err->message);
            fprintf(stderr, "      waiting: %s\n", text_one_line(err->message));
            next_word_ms = clock_now_ms() + TELL_EVERY_MS;
        }
        clock_sleep_ms(LOOK_EVERY_MS);
    }
    (void)error_set(err, -EINTR, "the run was interrupted");
    return error_fix(err, "run it again");
}

void trial_clear(Trial *trial)
{
    free(trial->name);
    free(trial->context);
    free(trial->resource);
    cJSON_Delete(trial->node);
}
