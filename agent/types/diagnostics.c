#include "types/diagnostics.h"

#include "base/redact.h"
#include "base/utf8.h"

#define TEXT_LIMIT 700

char *origin_describe(Origin origin)
{
    Buffer text = {0};
    if (origin.source) {
        buffer_add(&text, origin.source);
        if (origin.part)
            buffer_printf(&text, ", part %d", origin.part);
        if (origin.line)
            buffer_printf(&text, ", line %d", origin.line);
    }
    return buffer_take(&text);
}

void origin_to_json(Origin origin, cJSON *object)
{
    json_set_string(object, "source", origin.source);
    if (origin.part)
        json_set(object, "part", cJSON_CreateNumber(origin.part));
    if (origin.line)
        json_set(object, "line", cJSON_CreateNumber(origin.line));
    if (origin.file_line)
        json_set(object, "fileLine", cJSON_CreateNumber(origin.file_line));
}

Origin origin_from_json(const cJSON *object)
{
    return (Origin){json_string(object, "source"), (int)json_int(object, "part", 0),
                    (int)json_int(object, "line", 0), (int)json_int(object, "fileLine", 0)};
}

static Origin origin_of(const Diagnostic *diagnostic)
{
    return (Origin){diagnostic->source, diagnostic->part, diagnostic->line, diagnostic->file_line};
}

/* Messages quote input, which may be of any length, and hold any bytes or a signed URL. */
static char *presentable(const char *raw)
{
    AUTO_FREE char *redacted = redact_urls(raw);
    const char *text = redacted;
    Buffer line = {0};
    while (*text && line.size < TEXT_LIMIT) {
        size_t length = utf8_character_length(text);
        buffer_append(&line, length ? text : "?", length ? length : 1);
        text += length ? length : 1;
    }
    if (*text)
        buffer_add(&line, "...");
    return text_one_line(buffer_take(&line));
}

static bool has_room_for(const Diagnostics *diagnostics, Severity severity, Origin origin,
                         const char *message)
{
    size_t count = 0;
    for (size_t i = 0; i < diagnostics->count; i++) {
        const Diagnostic *kept = &diagnostics->items[i];
        if (kept->severity != severity)
            continue;
        if (kept->line == origin.line && kept->part == origin.part &&
            kept->file_line == origin.file_line && text_equal(kept->source, origin.source) &&
            text_equal(kept->message, message))
            return false;
        count++;
    }
    return count < DIAGNOSTICS_LIMIT;
}

void diagnostics_vadd(Diagnostics *diagnostics, Severity severity, const char *code, Origin origin,
                      const char *fix, const char *format, va_list args)
{
    AUTO_FREE char *raw = xvasprintf(format, args);
    AUTO_FREE char *message = presentable(raw);
    if (!has_room_for(diagnostics, severity, origin, message))
        return;

    *ARRAY_APPEND(diagnostics->items, diagnostics->count) = (Diagnostic){
        .severity = severity,
        .code = xstrdup(code),
        .message = TAKE(message),
        .fix = presentable(fix ? fix : ""),
        .source = xstrdup(origin.source),
        .part = origin.part,
        .line = origin.line,
        .file_line = origin.file_line,
    };
}

void diagnostics_add(Diagnostics *diagnostics, Severity severity, const char *code, Origin origin,
                     const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    diagnostics_vadd(diagnostics, severity, code, origin, fix, format, args);
    va_end(args);
}

void diagnostics_add_copy(Diagnostics *diagnostics, const Diagnostic *diagnostic)
{
    diagnostics_add(diagnostics, diagnostic->severity, diagnostic->code, origin_of(diagnostic),
                    diagnostic->fix, "%s", diagnostic->message);
}

void diagnostics_add_sentence(Diagnostics *diagnostics, Severity severity, const char *code,
                              const char *sentence)
{
    const char *fix = strstr(sentence, "; ");
    diagnostics_add(diagnostics, severity, code, (Origin){0},
                    fix ? fix + 2 : "see the Node's events", "%.*s",
                    (int)(fix ? (size_t)(fix - sentence) : strlen(sentence)), sentence);
}

const Diagnostic *diagnostics_first_error(const Diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->count; i++) {
        if (diagnostics->items[i].severity == SEVERITY_ERROR)
            return &diagnostics->items[i];
    }
    return NULL;
}

char *diagnostic_describe(const Diagnostic *diagnostic)
{
    AUTO_FREE char *place = origin_describe(origin_of(diagnostic));
    return xasprintf("%s%s%s", place, *place ? ": " : "", diagnostic->message);
}

static const char *severity_name(Severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : "warning";
}

static void print_in_file(const Diagnostic *diagnostic, const char *file, FILE *stream)
{
    AUTO_FREE char *name = text_one_line(xstrdup(file));
    int line = diagnostic->file_line ? diagnostic->file_line : diagnostic->line;
    /* What concerns an option or the whole file stands on its first line. */
    fprintf(stream, "%s:%d: %s: ", name, line ? line : 1, severity_name(diagnostic->severity));
    if (diagnostic->source && !text_equal(diagnostic->source, "user-data"))
        fprintf(stream, "%s: ", diagnostic->source);
    else if (line != diagnostic->line)
        fprintf(stream, "line %d of the text here: ", diagnostic->line);
    fprintf(stream, "%s\n", diagnostic->message);
}

void diagnostics_print(const Diagnostics *diagnostics, FILE *stream)
{
    for (size_t i = 0; i < diagnostics->count; i++) {
        const Diagnostic *diagnostic = &diagnostics->items[i];
        AUTO_FREE char *text = diagnostic_describe(diagnostic);
        if (diagnostics->file)
            print_in_file(diagnostic, diagnostics->file, stream);
        else
            fprintf(stream, "%s: %s\n", severity_name(diagnostic->severity), text);
        if (*diagnostic->fix)
            fprintf(stream, "  fix: %s\n", diagnostic->fix);
    }
}

cJSON *diagnostics_to_json(const Diagnostics *diagnostics)
{
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < diagnostics->count; i++) {
        const Diagnostic *diagnostic = &diagnostics->items[i];
        cJSON *object = cJSON_CreateObject();
        json_set_string(object, "severity", severity_name(diagnostic->severity));
        json_set_string(object, "code", diagnostic->code);
        json_set_string(object, "message", diagnostic->message);
        json_set_string(object, "fix", diagnostic->fix);
        origin_to_json(origin_of(diagnostic), object);
        cJSON_AddItemToArray(array, object);
    }
    return array;
}

void diagnostics_clear(Diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->count; i++) {
        free(diagnostics->items[i].code);
        free(diagnostics->items[i].message);
        free(diagnostics->items[i].fix);
        free(diagnostics->items[i].source);
    }
    free(diagnostics->items);
    *diagnostics = (Diagnostics){0};
}
