#include "state/timeline_line.h"

#include <math.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"
/* About 30 years. */
#define LONGEST_TIME_S 1e9

char *timeline_line_format(const Timeline *timeline)
{
    Buffer text = {0};
    for (size_t i = 0; i < timeline->count; i++) {
        const StepRecord *step = &timeline->steps[i];
        if (step_has_run(step))
            buffer_printf(&text, "%s%s %.2f+%.2f%s%s", text.size ? ", " : "", step->name,
                          (double)step->start_ms / 1000,
                          (double)(step->end_ms - step->start_ms) / 1000, step->critical ? "*" : "",
                          step->state == STEP_FAILED ? " failed" : "");
    }
    return buffer_take(&text);
}

static bool take_word(const char **rest, const char *word)
{
    const char *after = text_after(*rest, word);
    *rest = after ? after : *rest;
    return after;
}

static bool take_time(const char **rest, int64_t *ret_ms)
{
    size_t length = strspn(*rest, "0123456789.");
    char *end = NULL;
    double seconds = strtod(*rest, &end);
    if (length == 0 || end != *rest + length || seconds > LONGEST_TIME_S)
        return false;
    *rest = end;
    *ret_ms = llround(seconds * 1000);
    return true;
}

static bool take_step(const char **rest, Timeline *timeline)
{
    size_t length = strspn(*rest, NAME_CHARACTERS);
    AUTO_FREE char *name = xstrndup(*rest, length);
    if (length == 0 || length >= STEP_WORD_SIZE || timeline->count == TIMELINE_STEP_LIMIT ||
        step_has_run(timeline_step(timeline, name)))
        return false;
    StepRecord *step = timeline_add(timeline, name, NULL, NULL);
    *rest += length;
    if (!take_word(rest, " ") || !take_time(rest, &step->start_ms) || !take_word(rest, "+") ||
        !take_time(rest, &step->end_ms))
        return false;
    step->end_ms += step->start_ms;
    step->critical = take_word(rest, "*");
    step->state = take_word(rest, " failed") ? STEP_FAILED : STEP_DONE;
    return true;
}

bool timeline_line_parse(const char *line, Timeline *ret)
{
    ret->count = 0;
    ret->state = BOOT_READY;
    do {
        if (!take_step(&line, ret))
            return false;
        if (ret->steps[ret->count - 1].state == STEP_FAILED)
            ret->state = BOOT_FAILED;
    } while (take_word(&line, ", "));
    return !*line;
}
