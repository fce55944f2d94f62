#include "config/shell/sed.h"

#include <ctype.h>
#include <regex.h>

#include "base/spelling.h"

/* Past these, a regular expression could take unbounded time or memory. */
#define SCRIPT_LIMIT 2048
#define PATTERN_LIMIT 200
#define REPEAT_LIMIT 5
#define ANCHOR_LIMIT 4
#define LINE_LIMIT 2048
#define COMMAND_LIMIT 8
#define GROUP_COUNT 10
#define COMPILE_WORK 8192
#define BYTE_WORK 16

typedef struct Pattern {
    regex_t regex;
    bool is_set;
} Pattern;

typedef struct Edit {
    Pattern address;
    size_t line; /* 0 for any, SIZE_MAX for the last */
    char letter;
    Pattern target;
    Buffer text; /* the lines to add, or the replacement with its escapes */
    bool global;
} Edit;

typedef struct Program {
    Edit edits[COMMAND_LIMIT];
    size_t count;
} Program;

static bool is_in_place_option(const char *word)
{
    return text_after(word, "--in-place") ||
           (*word == '-' && word[1 + strspn(word + 1, "Ern")] == 'i');
}

bool sed_edits_in_place(char *const *arguments)
{
    while (*arguments && !is_in_place_option(*arguments))
        arguments++;
    return *arguments;
}

bool sed_read_call(char *const *arguments, SedCall *ret)
{
    const char *operands[2] = {0};
    size_t count = 0;
    for (const char *word; (word = *arguments); arguments++) {
        if (spelling_is_listed("-e --expression", word) && arguments[1]) {
            buffer_printf(&ret->script, "%s\n", *++arguments);
        } else if (spelling_is_listed("-E -r --regexp-extended", word)) {
            ret->extended = true;
        } else if (is_in_place_option(word) && !text_after(word, "-n")) {
            ret->in_place = true;
            ret->extended |= word[1] == 'E' || word[1] == 'r';
        } else if (*word == '-' || count == ARRAY_SIZE(operands)) {
            return false;
        } else {
            operands[count++] = word;
        }
    }
    size_t first_path = ret->script.size == 0;
    if (first_path && count > 0)
        buffer_printf(&ret->script, "%s\n", operands[0]);
    ret->path = operands[first_path];
    return ret->script.size > 0 && ret->script.size <= SCRIPT_LIMIT && count <= first_path + 1;
}

static size_t output_limit(const SedCall *call, const char *input)
{
    return COMPILE_WORK + BYTE_WORK * (call->script.size + strlen(input));
}

/* A search can start at each byte of a line and run to its end. */
size_t sed_cost(const SedCall *call, const char *input)
{
    size_t cost = output_limit(call, input);
    for (size_t length; *input; input += length + (input[length] == '\n')) {
        length = strcspn(input, "\n");
        cost += length * length / 2;
    }
    return cost;
}

/* Takes the text up to the delimiter, which a backslash makes an ordinary character. */
static const char *take_delimited(const char *text, char delimiter, Buffer *ret)
{
    for (; *text && *text != '\n' && *text != delimiter; text++) {
        if (*text == '\\' && text[1] && *++text != delimiter)
            buffer_add_char(ret, '\\');
        buffer_add_char(ret, *text);
    }
    return *text == delimiter ? text + 1 : NULL;
}

static bool is_tame(const char *pattern)
{
    size_t repeats = 0, anchors = 0;
    for (const char *at = pattern; *at; at++) {
        repeats += strchr("*+?", *at) != NULL;
        anchors += *at == '^' || *at == '$' || (*at == '\\' && at[1] && strchr("bB<>`'", at[1]));
        bool counts = *at == '{' && (isdigit((unsigned char)at[1]) || at[1] == ',');
        bool odd_escape = *at == '\\' && isalnum((unsigned char)at[1]) && !strchr("sSwWbB", at[1]);
        if (counts || odd_escape)
            return false;
    }
    return *pattern && strlen(pattern) <= PATTERN_LIMIT && repeats <= REPEAT_LIMIT &&
           anchors <= ANCHOR_LIMIT;
}

static const char *take_pattern(const char *text, bool extended, Pattern *ret)
{
    AUTO_BUFFER Buffer pattern = {0};
    text = *text ? take_delimited(text + 1, *text, &pattern) : NULL;
    ret->is_set = text && is_tame(buffer_text(&pattern)) &&
                  regcomp(&ret->regex, pattern.data, extended ? REG_EXTENDED : 0) == 0;
    return ret->is_set ? text : NULL;
}

static bool add_escaped(Buffer *out, char letter)
{
    if (letter == 'n' || letter == 't')
        buffer_add(out, letter == 'n' ? "\n" : "\t");
    else
        buffer_add_char(out, letter);
    return letter == 'n' || letter == 't' || !isalnum((unsigned char)letter);
}

static const char *take_lines(const char *text, Buffer *ret)
{
    text += strspn(text, " \t");
    if (*text == '\n')
        return NULL;
    if (*text == '\\')
        text += text[1] == '\n' ? 2 : 1;
    for (; *text && *text != '\n'; text++) {
        if (*text != '\\' || !text[1])
            buffer_add_char(ret, *text);
        else if (!add_escaped(ret, *++text))
            return NULL;
    }
    if (!text_ends_with(buffer_text(ret), "\n"))
        buffer_add_char(ret, '\n');
    return text;
}

static const char *take_substitution(const char *text, bool extended, Edit *ret)
{
    char delimiter = *text;
    text = take_pattern(text, extended, &ret->target);
    text = text ? take_delimited(text, delimiter, &ret->text) : NULL;
    ret->global = text && *text == 'g';
    return text ? text + ret->global : NULL;
}

static const char *take_edit(const char *text, bool extended, Edit *ret)
{
    if (*text == '/' || *text == '\\') {
        text = take_pattern(text + (*text == '\\'), extended, &ret->address);
    } else if (*text == '$') {
        ret->line = SIZE_MAX;
        text++;
    } else if (*text >= '1' && *text <= '9') {
        char *end = NULL;
        ret->line = strtoul(text, &end, 10);
        text = end;
    }
    if (!text)
        return NULL;
    text += strspn(text, " \t");
    ret->letter = *text;
    if (*text && strchr("aic", *text))
        return take_lines(text + 1, &ret->text);
    text = *text == 's'   ? take_substitution(text + 1, extended, ret)
           : *text == 'd' ? text + 1
                          : NULL;
    return text && strchr(";\n", text[strspn(text, " \t")]) ? text : NULL;
}

static void program_clear(Program *program)
{
    for (Edit *edit = program->edits; edit < program->edits + program->count; edit++) {
        if (edit->address.is_set)
            regfree(&edit->address.regex);
        if (edit->target.is_set)
            regfree(&edit->target.regex);
        buffer_clear(&edit->text);
    }
}

static bool add_replacement(Buffer *out, const char *text, const char *line,
                            const regmatch_t *groups)
{
    for (; *text; text++) {
        bool is_group = *text == '\\' && isdigit((unsigned char)text[1]);
        if (is_group || *text == '&') {
            regmatch_t group = groups[is_group ? *++text - '0' : 0];
            if (group.rm_so >= 0)
                buffer_append(out, line + group.rm_so, (size_t)(group.rm_eo - group.rm_so));
        } else if (*text != '\\' || !text[1]) {
            buffer_add_char(out, *text);
        } else if (!add_escaped(out, *++text)) {
            return false;
        }
    }
    return out->size <= LINE_LIMIT;
}

static bool substitute(const Edit *edit, char **line)
{
    AUTO_BUFFER Buffer out = {0};
    regoff_t length = (regoff_t)strlen(*line), done = 0;
    for (bool first = true; first || (edit->global && done < length); first = false) {
        regmatch_t groups[GROUP_COUNT] = {{done, length}};
        if (regexec(&edit->target.regex, *line, GROUP_COUNT, groups, REG_STARTEND) != 0)
            break;
        buffer_append(&out, *line + done, (size_t)(groups[0].rm_so - done));
        bool is_empty = groups[0].rm_so == groups[0].rm_eo;
        if ((is_empty && edit->global) ||
            !add_replacement(&out, buffer_text(&edit->text), *line, groups))
            return false;
        done = groups[0].rm_eo;
    }
    buffer_add(&out, *line + done);
    text_replace(line, buffer_text(&out));
    return true;
}

static bool edit_line(const Program *program, char **line, size_t number, const char *rest,
                      Buffer *out)
{
    AUTO_BUFFER Buffer after = {0};
    bool is_last = !*rest || !rest[1], is_deleted = false;
    for (const Edit *edit = program->edits; edit < program->edits + program->count && !is_deleted;
         edit++) {
        if ((edit->line && edit->line != number && !(edit->line == SIZE_MAX && is_last)) ||
            (edit->address.is_set && regexec(&edit->address.regex, *line, 0, NULL, 0) != 0))
            continue;
        if (edit->letter != 's')
            buffer_add(edit->letter == 'a' ? &after : out, buffer_text(&edit->text));
        else if (!substitute(edit, line))
            return false;
        is_deleted = edit->letter == 'c' || edit->letter == 'd';
    }
    if (!is_deleted)
        buffer_printf(out, "%s%s", *line, *rest || after.size ? "\n" : "");
    buffer_add(out, buffer_text(&after));
    return true;
}

char *sed_run(const SedCall *call, const char *input)
{
    AUTO(program_clear) Program program = {0};
    for (const char *at = buffer_text(&call->script); *(at += strspn(at, " \t\n;"));) {
        if (program.count == COMMAND_LIMIT ||
            !(at = take_edit(at, call->extended, &program.edits[program.count++])))
            return NULL;
    }
    AUTO_BUFFER Buffer out = {0};
    size_t size_limit = output_limit(call, input);
    for (size_t number = 1; *input; number++) {
        const char *end = strchrnul(input, '\n');
        AUTO_FREE char *line = xstrndup(input, (size_t)(end - input));
        if (end - input > LINE_LIMIT || !edit_line(&program, &line, number, end, &out) ||
            out.size > size_limit)
            return NULL;
        input = *end ? end + 1 : end;
    }
    return buffer_take(&out);
}
