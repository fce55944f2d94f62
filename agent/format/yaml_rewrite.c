#include "format/yaml_rewrite.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/utf8.h"

/* Copies the text from front to back, and writes something else for the pieces that change. */
typedef struct Rewriter {
    const char *text;
    const char **lines;
    size_t line_count;
    const char *cursor; /* what is before it has been dealt with */
    Buffer out;
} Rewriter;

static const char *at(const Rewriter *rewriter, YamlMark mark)
{
    const char *place = rewriter->lines[MIN(mark.line, rewriter->line_count - 1)];
    for (size_t i = 0; i < mark.column && *place; i++)
        place += MAX(utf8_character_length(place), (size_t)1);
    return place;
}

static const char *line_start(const Rewriter *rewriter, const char *place)
{
    while (place > rewriter->text && place[-1] != '\n')
        place--;
    return place;
}

static const char *line_end(const char *place)
{
    return strchrnul(place, '\n');
}

static const char *next_line(const char *place)
{
    return line_end(place) + (*line_end(place) != '\0');
}

static bool ends_in_empty_line(const YamlNode *node)
{
    const YamlNode *last = node->items + node->count;
    while (last > node->items && !last[-1].place.is_known)
        last--;
    return last > node->items ? ends_in_empty_line(last - 1)
                              : node->text && text_ends_with(node->text, "\n\n");
}

/* libyaml counts the empty lines after any block of text to it, but only "|+" keeps them. */
static const char *end_of(const Rewriter *rewriter, const YamlNode *node)
{
    const char *end = at(rewriter, node->place.end);
    if (ends_in_empty_line(node))
        return end - (end[-1] == '\n');
    while (end > rewriter->text && end[-1] == '\n')
        end--;
    return end;
}

static void copy_until(Rewriter *rewriter, const char *place)
{
    if (place <= rewriter->cursor)
        return;
    buffer_append(&rewriter->out, rewriter->cursor, (size_t)(place - rewriter->cursor));
    rewriter->cursor = place;
}

static void cut_out(Rewriter *rewriter, const char *start, const char *end)
{
    copy_until(rewriter, start);
    rewriter->cursor = MAX(rewriter->cursor, end);
}

/* Every line but the first gets the margin, and the last has no end. */
static void add_indented(Buffer *out, const char *text, size_t margin)
{
    for (const char *line = text; *line; line = next_line(line)) {
        if (line > text)
            buffer_printf(out, "\n%*s", *line == '\n' ? 0 : (int)margin, "");
        buffer_append(out, line, (size_t)(line_end(line) - line));
    }
}

/* libyaml would put a script that has a tab, or a blank at a line's end, on one quoted line. */
static bool suits_block(const char *text)
{
    for (const char *c = text; c && *c; c++) {
        if (iscntrl((unsigned char)*c) && *c != '\n' && *c != '\t')
            return false;
    }
    return text && isgraph((unsigned char)*text) && text_ends_with(text, "\n") &&
           !text_ends_with(text, "\n\n");
}

/* "key: value" for a member, else "- value". step is how far a "|" block is indented. */
static char *format_entry(const cJSON *value, bool is_member, size_t step)
{
    AUTO_JSON cJSON *parent = is_member ? cJSON_CreateObject() : cJSON_CreateArray();
    bool is_block = is_member && suits_block(cJSON_GetStringValue(value));
    cJSON *copy = is_block ? cJSON_CreateNumber(0) : cJSON_Duplicate(value, true);
    if (is_member)
        json_set(parent, value->string, copy);
    else
        cJSON_AddItemToArray(parent, copy);
    AUTO_FREE char *text = yaml_format(parent);
    if (!is_block)
        return TAKE(text);

    Buffer entry = {0};
    buffer_printf(&entry, "%.*s|\n%*s", (int)(strrchr(text, '0') - text), text, (int)step, "");
    add_indented(&entry, value->valuestring, step);
    return buffer_take(&entry);
}

/* Of a member its key, and of a block list's item its dash. */
static const char *entry_start(const Rewriter *rewriter, const YamlNode *entry)
{
    if (entry->key)
        return at(rewriter, entry->place.key);
    const char *dash = at(rewriter, entry->place.start);
    while (dash > rewriter->text && *--dash != '-')
        ;
    return dash;
}

static size_t column_of(const Rewriter *rewriter, const char *place)
{
    return (size_t)(place - line_start(rewriter, place));
}

static void replace_in_block(Rewriter *rewriter, const YamlNode *entry, const cJSON *value)
{
    const char *start = entry_start(rewriter, entry);
    const char *end = end_of(rewriter, entry);
    size_t margin = column_of(rewriter, start);
    size_t old_margin = entry->body_line ? strspn(next_line(start), " ") : 0;
    AUTO_FREE char *text =
        format_entry(value, entry->key, old_margin > margin ? old_margin - margin : 2);

    /* The comment beside the old value goes on the first line of the new. */
    const char *comment = entry->body_line ? at(rewriter, entry->place.start) : end;
    comment += strcspn(comment, " \t\n");
    cut_out(rewriter, start, line_end(end));
    buffer_append(&rewriter->out, text, (size_t)(line_end(text) - text));
    buffer_append(&rewriter->out, comment, (size_t)(line_end(comment) - comment));
    add_indented(&rewriter->out, line_end(text), margin);
}

static void append_in_block(Rewriter *rewriter, const YamlNode *last, const cJSON *value)
{
    size_t margin = column_of(rewriter, entry_start(rewriter, last));
    const char *end = line_end(end_of(rewriter, last));
    /* A comment that is indented further belongs to the last entry. */
    for (const char *line = next_line(end); *line; line = next_line(line)) {
        size_t blanks = strspn(line, " ");
        if (line[blanks] == '#' && blanks > margin)
            end = line_end(line);
        else if (line[blanks] != '\n')
            break;
    }
    AUTO_FREE char *text = format_entry(value, last->key, 2);
    copy_until(rewriter, end);
    buffer_printf(&rewriter->out, "\n%*s", (int)margin, "");
    add_indented(&rewriter->out, text, margin);
}

static void append_in_flow(Rewriter *rewriter, const YamlNode *last, const cJSON *value)
{
    AUTO_JSON cJSON *name = last->key ? cJSON_CreateString(value->string) : NULL;
    AUTO_FREE char *key = name ? yaml_format_inline(name) : NULL;
    AUTO_FREE char *text = yaml_format_inline(value);
    copy_until(rewriter, end_of(rewriter, last));
    buffer_printf(&rewriter->out, ", %s%s%s", key ? key : "", key ? ": " : "", text);
}

/* Fails for an entry that shares its line with another. */
static bool remove_entry(Rewriter *rewriter, const YamlNode *parent, const YamlNode *entry)
{
    if (parent->place.is_flow || !entry->place.is_known)
        return false;
    const char *start = entry_start(rewriter, entry);
    const char *line = line_start(rewriter, start);
    if (line + strspn(line, " ") != start)
        return false;
    /* It goes with the line end before it, so that an entry can still be added after it. */
    cut_out(rewriter, line - (line > rewriter->text), line_end(end_of(rewriter, entry)));
    return true;
}

static bool says(const YamlNode *node, const cJSON *value)
{
    AUTO_JSON cJSON *written = yaml_to_json(node);
    return json_equal(written, value);
}

static bool change_in_place(Rewriter *rewriter, const YamlNode *node, const cJSON *value);

static void change_entry(Rewriter *rewriter, const YamlNode *parent, const YamlNode *entry,
                         const cJSON *value)
{
    if (says(entry, value) || change_in_place(rewriter, entry, value))
        return;
    if (!parent->place.is_flow) {
        replace_in_block(rewriter, entry, value);
        return;
    }
    AUTO_FREE char *text = yaml_format_inline(value);
    cut_out(rewriter, at(rewriter, entry->place.start), end_of(rewriter, entry));
    buffer_add(&rewriter->out, text);
}

static void append_entry(Rewriter *rewriter, const YamlNode *parent, const cJSON *value)
{
    const YamlNode *last = &parent->items[parent->count - 1];
    while (!last->place.is_known)
        last--;
    (parent->place.is_flow ? append_in_flow : append_in_block)(rewriter, last, value);
}

static bool change_members(Rewriter *rewriter, const YamlNode *map, const cJSON *object)
{
    for (const YamlNode *member = map->items; member < map->items + map->count; member++) {
        const cJSON *value = json_member(object, member->key);
        if (!value && !remove_entry(rewriter, map, member))
            return false;
        if (value && member->place.is_known && member == yaml_member(map, member->key))
            change_entry(rewriter, map, member, value);
    }
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, object) {
        const YamlNode *member = yaml_member(map, value->string);
        if (!member || (!member->place.is_known && !says(member, value)))
            append_entry(rewriter, map, value);
    }
    return true;
}

/* How sure it is that value is what has become of the item. */
static size_t likeness(const YamlNode *item, const cJSON *value)
{
    size_t shared = says(item, value);
    for (size_t i = 0; i < item->count && item->kind == YAML_KIND_MAP; i++)
        shared += says(&item->items[i], json_member(value, item->items[i].key));
    return shared;
}

static bool change_items(Rewriter *rewriter, const YamlNode *list, const cJSON *array)
{
    const cJSON *value = array->child;
    ssize_t surplus = (ssize_t)list->count - cJSON_GetArraySize(array);
    for (const YamlNode *item = list->items; item < list->items + list->count; item++) {
        size_t best = 0;
        for (ssize_t i = 1; value && i <= surplus; i++)
            best = MAX(best, likeness(item + i, value));
        if (value && (best == 0 || best <= likeness(item, value))) {
            change_entry(rewriter, list, item, value);
            value = value->next;
        } else if (remove_entry(rewriter, list, item)) {
            surplus--;
        } else {
            return false;
        }
    }
    for (; value; value = value->next)
        append_entry(rewriter, list, value);
    return true;
}

/* Writes nothing if it fails. */
static bool change_in_place(Rewriter *rewriter, const YamlNode *node, const cJSON *value)
{
    bool is_map = node->kind == YAML_KIND_MAP;
    if (node->count == 0 || !node->items[0].place.is_known || !value->child ||
        is_map != (bool)cJSON_IsObject(value))
        return false;
    const char *cursor = rewriter->cursor;
    size_t size = rewriter->out.size;
    if ((is_map ? change_members : change_items)(rewriter, node, value))
        return true;
    rewriter->cursor = cursor;
    rewriter->out.size = size;
    buffer_add(&rewriter->out, "");
    return false;
}

static bool reads_as(const char *text, const cJSON *value)
{
    AUTO_YAML YamlNode documents = {0};
    Error ignored = {0};
    int line = 0;
    YamlUsage usage = {.value_limit = SIZE_MAX};
    return yaml_read(text, 1, &usage, &documents, &line, &ignored) == 0 && documents.count == 1 &&
           says(documents.items, value);
}

/* The line "---" that opens the document; or, if there is none, its first line. */
static const char *document_start(const Rewriter *rewriter, const YamlNode *document,
                                  const char *earliest)
{
    const char *first = line_start(rewriter, at(rewriter, document->place.start));
    for (const char *line = first; line >= earliest; line = line_start(rewriter, line - 1)) {
        if (text_after(line, "---"))
            return line;
        if (line == rewriter->text)
            break;
    }
    return first;
}

/* Whatever went wrong in place, reading the result back shows it. */
static bool change_document(Rewriter *rewriter, const YamlNode *document, const cJSON *value,
                            const char *end)
{
    size_t size = rewriter->out.size;
    bool has_separator = text_after(rewriter->cursor, "---");
    bool is_changed = says(document, value) || change_in_place(rewriter, document, value);
    copy_until(rewriter, end);
    if (is_changed && reads_as(buffer_text(&rewriter->out) + size, value))
        return true;
    AUTO_FREE char *text = yaml_format(value);
    rewriter->out.size = size;
    buffer_printf(&rewriter->out, "%s%s", has_separator ? "---\n" : "", text);
    return false;
}

/* Left behind, an indented comment would join a block of text in the document before. */
static const char *past_remains(const char *line)
{
    while (*line && (isspace((unsigned char)*line) || text_after(line, "...")))
        line = next_line(line);
    return line;
}

char *yaml_rewrite(const char *text, const YamlNode *documents, const cJSON *wanted,
                   cJSON *ret_rewritten)
{
    Rewriter rewriter = {.text = text, .cursor = text};
    *ARRAY_APPEND(rewriter.lines, rewriter.line_count) = text;
    for (const char *line = text; *line;)
        *ARRAY_APPEND(rewriter.lines, rewriter.line_count) = line = next_line(line);

    const cJSON *value = wanted->child;
    for (size_t i = 0; i < documents->count; i++, value = value->next) {
        const YamlNode *document = &documents->items[i];
        const char *end = next_line(end_of(&rewriter, document));
        copy_until(&rewriter, document_start(&rewriter, document, rewriter.cursor));
        if (cJSON_IsNull(value))
            cut_out(&rewriter, rewriter.cursor, past_remains(end));
        else if (!change_document(&rewriter, document, value,
                                  i + 1 < documents->count
                                      ? document_start(&rewriter, document + 1, end)
                                      : strchr(end, '\0')))
            cJSON_AddItemToArray(ret_rewritten, cJSON_CreateNumber(document->line));
    }
    copy_until(&rewriter, strchr(text, '\0'));
    free(rewriter.lines);
    return buffer_take(&rewriter.out);
}
