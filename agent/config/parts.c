#include "config/parts.h"

#include <strings.h>

#include "base/spelling.h"
#include "config/mime.h"
#include "config/unwrap.h"
#include "format/json_text.h"

/* cloud-init looks at the start of these to learn what they are. */
#define SNIFFED_TYPES                                                                              \
    "text/plain text/x-not-multipart application/gzip application/x-gzip application/octet-stream"

typedef struct Splitter {
    Parts *parts;
    size_t *unpacked_size;
    Diagnostics *diagnostics;
    size_t entity_count;
    bool complete;
} Splitter;

#define refuse(splitter, code, origin, ...)                                                        \
    ((splitter)->complete = false,                                                                 \
     diagnostics_add((splitter)->diagnostics, SEVERITY_ERROR, code, origin, __VA_ARGS__))

static void split_entity(Splitter *splitter, MimeSpan text, Origin origin, int depth);

static Origin on_line(Origin origin, int line)
{
    origin.line = line;
    return origin;
}

static void enter_decoded_text(Origin *origin)
{
    if (!origin->file_line)
        origin->file_line = origin->line;
    origin->line = 1;
}

static PartKind sniff(const char *text, PartKind fallback)
{
    text += strspn(text, " \t\n");
    if (text_after(text, "#!") || text_after(text, "#cloud-boothook"))
        return PART_SCRIPT;
    if (text_after(text, "#cloud-config"))
        return PART_CLOUD_CONFIG;
    if (text_after(text, "#include") || text_after(text, "#part-handler") ||
        text_after(text, "## template:"))
        return PART_OTHER;
    return fallback;
}

static PartKind kind_of(const char *type, const char *text)
{
    /* Karpenter gives nodeadm's type to any YAML, a #cloud-config included. */
    if (text_equal(type, NODEADM_TYPE) || text_equal(type, GPUBOOT_TYPE))
        return PART_DOCUMENTS;
    if (!type || spelling_is_listed(SNIFFED_TYPES, type))
        return sniff(text, PART_OTHER);
    if (text_after(type, "text/x-shellscript") || text_equal(type, "text/cloud-boothook"))
        return PART_SCRIPT;
    return text_equal(type, "text/cloud-config") ? PART_CLOUD_CONFIG : PART_OTHER;
}

/* Whether the text is one of gpuboot's documents, rather than a script that writes one. */
static bool is_document(const char *text)
{
    const char *version = strstr(text, "apiVersion");
    return version && sniff(text, PART_DOCUMENTS) == PART_DOCUMENTS &&
           !memmem(text, (size_t)(version - text), "<<", 2) &&
           (strstr(version, "node.eks.aws/") || strstr(version, "gpuboot/v"));
}

static bool decode(Splitter *splitter, Buffer *data, Origin *origin)
{
    const char *before = data->data;
    size_t size_before = data->size;
    Error err = {0};
    if (unwrap_encodings(data, splitter->unpacked_size, &err) < 0) {
        refuse(splitter, err.code == -E2BIG ? "limit" : "encoding", *origin, err.fix, "%s",
               err.message);
        return false;
    }
    if (data->data != before || data->size != size_before)
        enter_decoded_text(origin);
    return true;
}

static void add_part(Splitter *splitter, PartKind kind, const char *type, Buffer *data,
                     Origin origin)
{
    const char *text = buffer_text(data);
    bool is_binary = strlen(text) != data->size;
    if (kind == PART_DOCUMENTS && is_binary) {
        for (; *text; text++)
            origin.line += *text == '\n';
        refuse(splitter, "encoding", origin, "save it as UTF-8; only gzip and base64 may wrap it",
               "this is not text: it holds a NUL byte");
        return;
    }
    if (type && spelling_is_listed(SNIFFED_TYPES, type))
        type = NULL;
    if (mime_is_blank((MimeSpan){text, data->size, 0}))
        return;
    char *from_json = kind == PART_DOCUMENTS ? json_text_as_yaml(text) : NULL;
    *ARRAY_APPEND(splitter->parts->items, splitter->parts->count) =
        (Part){kind, from_json ? from_json : buffer_take(data), origin, xstrdup(type), is_binary};
}

static void split_leaf(Splitter *splitter, const MimeEntity *entity, Origin origin, int depth)
{
    AUTO_BUFFER Buffer data = {0};
    buffer_append(&data, entity->body.data, entity->body.size);
    origin.line = entity->body.line;
    if (text_equal(entity->encoding, "quoted-printable"))
        unwrap_quoted_printable(&data);
    else if (text_equal(entity->encoding, "base64") && unwrap_base64(&data))
        enter_decoded_text(&origin);
    if (!decode(splitter, &data, &origin))
        return;
    unwrap_line_ends(&data);
    (void)unwrap_margin(&data);

    const char *text = buffer_text(&data);
    PartKind kind = kind_of(entity->type, text);
    if (kind != PART_DOCUMENTS && is_document(text))
        diagnostics_add(splitter->diagnostics, SEVERITY_WARNING, "ignored-part", origin,
                        "give the part the header 'Content-Type: " NODEADM_TYPE "'",
                        "this document is ignored, since its part has the Content-Type '%s'",
                        entity->type ? entity->type : "text/plain");
    else if (depth > 1 && text_equal(entity->type, NODEADM_TYPE) && !strstr(text, "GpuNode"))
        diagnostics_add(splitter->diagnostics, SEVERITY_WARNING, "ignored-part", origin,
                        "move the part to the outer message",
                        "this NodeConfig is ignored: nodeadm does not enter a nested multipart");
    else
        add_part(splitter, kind, entity->type, &data, origin);
}

static void check_stray_text(Splitter *splitter, MimeSpan text, Origin origin, const char *where)
{
    if (memmem(text.data, text.size, "apiVersion", strlen("apiVersion")) ||
        memmem(text.data, text.size, "#!/", strlen("#!/")))
        diagnostics_add(splitter->diagnostics, SEVERITY_WARNING, "ignored-part",
                        on_line(origin, text.line),
                        "start each part with --BOUNDARY, and end only the last with --BOUNDARY--",
                        "the text %s boundary is ignored", where);
}

static bool has_usable_boundary(Splitter *splitter, const MimeEntity *entity, Origin origin)
{
    if (text_is_empty(entity->boundary)) {
        refuse(splitter, "mime", origin, "write Content-Type: multipart/mixed; boundary=\"//\"",
               "the MIME header names no boundary");
        return false;
    }
    int line = mime_find_indented_delimiter(entity->body, entity->boundary);
    MimeSpan rest = entity->body;
    MimeSpan preamble;
    if (mime_cut(&rest, entity->boundary, &preamble) == MIME_NEXT_PART)
        return true;
    if (line)
        refuse(splitter, "mime", on_line(origin, line), "indent every line alike, or none",
               "this MIME boundary is indented, but not all the other lines are");
    else
        refuse(splitter, "mime", origin,
               "start each part with a line of two dashes and the boundary",
               "no part starts with the MIME boundary '--%s'", entity->boundary);
    return false;
}

static void split_multipart(Splitter *splitter, const MimeEntity *entity, Origin origin, int depth)
{
    if (!has_usable_boundary(splitter, entity, origin))
        return;

    MimeSpan rest = entity->body;
    MimeSpan piece;
    MimeDelimiter delimiter = mime_cut(&rest, entity->boundary, &piece);
    check_stray_text(splitter, piece, origin, "before the first");
    for (Origin inner = origin; delimiter == MIME_NEXT_PART;) {
        delimiter = mime_cut(&rest, entity->boundary, &piece);
        inner.part += depth == 0;
        inner.line = piece.line;
        int indented = mime_find_indented_delimiter(piece, entity->boundary);
        if (indented)
            diagnostics_add(splitter->diagnostics, SEVERITY_WARNING, "mime",
                            on_line(inner, indented), "move it to the start of its line",
                            "this MIME boundary is indented, so it does not end the part");
        split_entity(splitter, piece, inner, depth + 1);
        if (splitter->entity_count > PARTS_COUNT_LIMIT)
            return;
    }
    check_stray_text(splitter, rest, origin, "after the closing");
}

static void split_entity(Splitter *splitter, MimeSpan text, Origin origin, int depth)
{
    splitter->entity_count += depth > 0;
    if (splitter->entity_count > PARTS_COUNT_LIMIT || depth > PARTS_DEPTH_LIMIT) {
        refuse(splitter, "limit", origin, "join the parts",
               "the MIME message passes the limit of %d parts, nested %d deep", PARTS_COUNT_LIMIT,
               PARTS_DEPTH_LIMIT);
        return;
    }
    AUTO_MIME_ENTITY MimeEntity entity = mime_read_entity(text);
    if (entity.type && text_after(entity.type, "multipart/"))
        split_multipart(splitter, &entity, origin, depth);
    else if (depth == 0 && !entity.type)
        refuse(splitter, "mime", origin, "add Content-Type: multipart/mixed; boundary=\"//\"",
               "the MIME message has no Content-Type header");
    else
        split_leaf(splitter, &entity, origin, depth);
}

/* gpuboot sees through a margin, but it is cloud-init that runs the scripts. */
static void check_margin(Splitter *splitter, size_t first_part, Origin origin)
{
    for (size_t i = first_part; i < splitter->parts->count; i++) {
        if (splitter->parts->items[i].kind != PART_DOCUMENTS) {
            diagnostics_add(splitter->diagnostics, SEVERITY_WARNING, "scripts-not-run", origin,
                            "save it as plain UTF-8, with the first line at the left edge",
                            "cloud-init may not run the scripts of userData that starts with "
                            "indentation or a byte order mark");
            return;
        }
    }
}

bool parts_split(const Buffer *data, Origin start, size_t *unpacked_size, Parts *ret,
                 Diagnostics *diagnostics)
{
    Splitter splitter = {ret, unpacked_size, diagnostics, .complete = true};
    AUTO_BUFFER Buffer text = {0};
    buffer_append(&text, buffer_text(data), data->size);
    if (!decode(&splitter, &text, &start))
        return false;
    /* A part that is raw gzip holds NUL bytes, and its carriage returns are data. */
    if (strlen(buffer_text(&text)) == text.size)
        unwrap_line_ends(&text);
    bool had_margin = unwrap_margin(&text);

    size_t first_part = ret->count;
    MimeSpan whole = {buffer_text(&text), text.size, start.line};
    if (mime_is_message(whole))
        split_entity(&splitter, whole, start, 0);
    else
        add_part(&splitter, sniff(whole.data, PART_DOCUMENTS), NULL, &text, start);
    if (had_margin)
        check_margin(&splitter, first_part, start);
    return splitter.complete;
}

void parts_clear(Parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        free(parts->items[i].text);
        free(parts->items[i].type);
    }
    free(parts->items);
    *parts = (Parts){0};
}

bool config_file_name(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && (strcasecmp(suffix, ".yaml") == 0 || strcasecmp(suffix, ".yml") == 0 ||
                      strcasecmp(suffix, ".json") == 0);
}
