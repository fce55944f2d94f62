#include "types/verdict.h"

static const char *const readiness_names[] = {"unknown", "waiting", "failed", "ready"};

void verdict_set(Verdict *verdict, Readiness readiness, const char *reason, const char *code,
                 const Error *cause)
{
    verdict_clear(verdict);
    *verdict = (Verdict){readiness, .reason = xstrdup(reason)};
    verdict_add_cause(verdict, code, cause);
}

void verdict_add_sentence(Verdict *verdict, const char *text, const char *fix)
{
    if (!*text)
        return;
    AUTO_FREE char *before = verdict->message;
    verdict->message = xasprintf("%s%s%s%s%s", before ? before : "", before ? ". " : "", text,
                                 *fix ? "; " : "", fix);
}

void verdict_add_cause(Verdict *verdict, const char *code, const Error *cause)
{
    verdict_add_sentence(verdict, cause->message, cause->fix);
    diagnostics_add(&verdict->causes, SEVERITY_ERROR, code, (Origin){0},
                    *cause->fix ? cause->fix : VERDICT_WAIT_FIX, "%s", cause->message);
}

cJSON *verdict_to_json(const Verdict *verdict)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "readiness", readiness_names[verdict->readiness]);
    json_set_string(json, "reason", verdict->reason);
    json_set_string(json, "message", verdict->message);
    json_set(json, "causes", diagnostics_to_json(&verdict->causes));
    return json;
}

void verdict_from_json(const cJSON *json, Verdict *ret)
{
    const cJSON *causes = json_member(json, "causes"), *cause = NULL;
    *ret = (Verdict){.reason = xstrdup(json_string(json, "reason")),
                     .message = xstrdup(json_string(json, "message"))};
    for (size_t i = 0; i < ARRAY_SIZE(readiness_names) && ret->reason && ret->message; i++) {
        if (text_equal(json_string(json, "readiness"), readiness_names[i]))
            ret->readiness = (Readiness)i;
    }
    cJSON_ArrayForEach (cause, causes) {
        const char *code = json_string(cause, "code");
        Error error;
        json_to_error(cause, &error);
        if (code)
            diagnostics_add(&ret->causes, SEVERITY_ERROR, code, (Origin){0}, error.fix, "%s",
                            error.message);
    }
}

void verdict_clear(Verdict *verdict)
{
    free(verdict->reason);
    free(verdict->message);
    diagnostics_clear(&verdict->causes);
    *verdict = (Verdict){0};
}
