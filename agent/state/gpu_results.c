#include "state/gpu_results.h"

#define GPU_CHECK_NAME(id, name) name,
static const char *const check_names[] = {GPU_CHECKS(GPU_CHECK_NAME)};
static const char *const outcome_names[] = {"not-run", "unsupported", "passed", "warning",
                                            "failed"};

const char *check_name(CheckId id)
{
    return check_names[id];
}

const char *outcome_name(Outcome outcome)
{
    return outcome_names[outcome];
}

/* Takes over text. */
static void set(CheckResult *result, Outcome outcome, char *text, const char *fix)
{
    free(result->text);
    text_replace(&result->fix, fix);
    result->text = text;
    result->outcome = outcome;
}

void result_unsupported(CheckResult *result)
{
    set(result, OUTCOME_UNSUPPORTED, NULL, NULL);
}

void result_pass(CheckResult *result, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(result, OUTCOME_PASSED, xvasprintf(format, args), NULL);
    va_end(args);
}

void result_warn(CheckResult *result, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(result, OUTCOME_WARNING, xvasprintf(format, args), fix);
    va_end(args);
}

void result_fail(CheckResult *result, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(result, OUTCOME_FAILED, xvasprintf(format, args), fix);
    va_end(args);
}

cJSON *results_to_json(const CheckResults *results)
{
    cJSON *json = cJSON_CreateObject();
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        const CheckResult *result = &results->of[id];
        if (result->outcome == OUTCOME_NOT_RUN)
            continue;
        cJSON *entry = cJSON_AddObjectToObject(json, check_name(id));
        json_set_string(entry, "outcome", outcome_name(result->outcome));
        json_set_string(entry, "message", result->text);
        json_set_string(entry, "fix", result->fix);
        if (result->figure > 0)
            cJSON_AddNumberToObject(entry, "figure", result->figure);
    }
    return json;
}

void results_merge(CheckResults *results, const cJSON *json)
{
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        const cJSON *entry = json_member(json, check_name(id)),
                    *figure = json_member(entry, "figure");
        const char *text = json_string(entry, "message"), *fix = json_string(entry, "fix");
        CheckResult *result = &results->of[id];
        Outcome outcome = OUTCOME_FAILED;
        while (outcome > OUTCOME_NOT_RUN &&
               !text_equal(outcome_name(outcome), json_string(entry, "outcome")))
            outcome--;
        if (outcome == OUTCOME_NOT_RUN || result->outcome == OUTCOME_FAILED ||
            (outcome >= OUTCOME_WARNING && (!text || !fix)))
            continue;
        set(result, outcome, xstrdup(text), fix);
        result->figure = cJSON_IsNumber(figure) ? figure->valuedouble : 0;
    }
}

int results_judge(const CheckResults *results, bool is_strict, Error *err)
{
    for (Outcome outcome = OUTCOME_FAILED;
         outcome >= (is_strict ? OUTCOME_WARNING : OUTCOME_FAILED); outcome--) {
        for (const CheckResult *each = results->of; each < results->of + CHECK_COUNT; each++) {
            if (each->outcome != outcome)
                continue;
            (void)error_set(err, -EIO, "%s", each->text);
            return error_fix(
                err, "%s%s", each->fix,
                outcome == OUTCOME_WARNING ? " (without gpu.health.strict this only warns)" : "");
        }
    }
    return 0;
}

void results_clear(CheckResults *results)
{
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        free(results->of[id].text);
        free(results->of[id].fix);
    }
    *results = (CheckResults){0};
}
