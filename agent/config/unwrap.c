#include "config/unwrap.h"

#include <ctype.h>
#include <iconv.h>
#include <zlib.h>

#include "base/codec.h"
#include "base/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* base64 around gzip is usual; Terraform users often add one more base64 by mistake. */
#define LAYER_LIMIT 4
/* No command decodes to this many printable characters by chance. */
#define TELLING_TEXT_LENGTH 12

static void replace(Buffer *data, Buffer *with)
{
    buffer_clear(data);
    *data = *with;
    *with = (Buffer){0};
}

static void truncate_to(Buffer *data, size_t size)
{
    data->size = size;
    if (data->data)
        data->data[size] = '\0';
}

static size_t mark_length(const Buffer *data)
{
    return text_after(buffer_text(data), BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

static bool decode_base64(const Buffer *data, Buffer *ret)
{
    AUTO_BUFFER Buffer packed = {0};
    for (size_t i = mark_length(data); i < data->size; i++) {
        unsigned char c = (unsigned char)data->data[i];
        if (isalnum(c) || c == '+' || c == '/' || c == '=')
            buffer_add_char(&packed, (char)c);
        else if (!isspace(c))
            return false;
    }
    return packed.size > 0 && base64_decode(packed.data, packed.size, ret);
}

bool unwrap_base64(Buffer *data)
{
    AUTO_BUFFER Buffer decoded = {0};
    if (!decode_base64(data, &decoded))
        return false;
    replace(data, &decoded);
    return true;
}

void unwrap_quoted_printable(Buffer *data)
{
    size_t size = 0;
    for (size_t i = 0; i < data->size; i++) {
        const char *at = data->data + i;
        if (at[0] == '=' && (at[1] == '\n' || (at[1] == '\r' && at[2] == '\n'))) {
            i += at[1] == '\r' ? 2 : 1;
        } else if (at[0] == '=' && isxdigit((unsigned char)at[1]) &&
                   isxdigit((unsigned char)at[2])) {
            const char digits[] = {at[1], at[2], '\0'};
            data->data[size++] = (char)strtol(digits, NULL, 16);
            i += 2;
        } else {
            data->data[size++] = at[0];
        }
    }
    truncate_to(data, size);
}

static bool starts_with_bytes(const char *data, size_t size, const char *two)
{
    return size >= 2 && memcmp(data, two, 2) == 0;
}

static bool is_gzip(const char *data, size_t size)
{
    return starts_with_bytes(data, size, "\x1f\x8b");
}

static bool is_utf16(const Buffer *data)
{
    return starts_with_bytes(data->data, data->size, "\xff\xfe") ||
           starts_with_bytes(data->data, data->size, "\xfe\xff");
}

static bool is_plausible(const Buffer *decoded)
{
    const char *text = buffer_text(decoded);
    size_t printable = 0;
    while (isprint((unsigned char)text[printable]) || isspace((unsigned char)text[printable]))
        printable++;
    bool is_text = strlen(text) == decoded->size && utf8_is_valid(text);
    return is_gzip(text, decoded->size) || is_utf16(decoded) || printable >= TELLING_TEXT_LENGTH ||
           text_after(text, "#!") ||
           (is_text && (decoded->size >= TELLING_TEXT_LENGTH || text_ends_with(text, "\n")));
}

/* A command such as "sync" is valid base64 too. */
static bool unwrap_likely_base64(Buffer *data)
{
    AUTO_BUFFER Buffer decoded = {0};
    if (!decode_base64(data, &decoded) || !is_plausible(&decoded))
        return false;
    replace(data, &decoded);
    return true;
}

static int gunzip(Buffer *data, size_t *unpacked_size, Error *err)
{
    AUTO(inflateEnd)
    z_stream stream = {.next_in = (Bytef *)data->data, .avail_in = (uInt)data->size};
    AUTO_BUFFER Buffer plain = {0};
    int r = inflateInit2(&stream, MAX_WBITS + 16);

    while (r == Z_OK) {
        Bytef block[16384];
        stream.next_out = block;
        stream.avail_out = sizeof(block);
        r = inflate(&stream, Z_NO_FLUSH);
        buffer_append(&plain, block, sizeof(block) - stream.avail_out);
        *unpacked_size += sizeof(block) - stream.avail_out;
        if (*unpacked_size > UNWRAP_SIZE_LIMIT) {
            (void)error_set(err, -E2BIG, "the gzip data decompresses past the limit of %zu MiB",
                            UNWRAP_SIZE_LIMIT >> 20);
            return error_fix(err, "have a script download large files");
        }
        if (r == Z_STREAM_END && is_gzip((const char *)stream.next_in, stream.avail_in))
            r = inflateReset(&stream);
    }
    if (r != Z_STREAM_END) {
        (void)error_set(err, -EINVAL, "the gzip data is damaged: %s",
                        stream.msg ? stream.msg : "it ends early");
        return error_fix(err, "compress it again, and pass it on as base64 rather than as text");
    }
    replace(data, &plain);
    return 0;
}

/* PowerShell's ">" writes UTF-16. */
static int decode_utf16(Buffer *data, Error *err)
{
    size_t in_left = data->size;
    size_t capacity = 2 * data->size;
    size_t out_left = capacity;
    AUTO_FREE char *text = xmalloc(capacity);
    char *in = data->data;
    char *out = text;

    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    bool converted = opened && iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    if (opened)
        iconv_close(converter);
    if (!converted) {
        (void)error_set(err, -EINVAL, "the text is marked as UTF-16 but cannot be read as that");
        return error_fix(err, "save the file as UTF-8");
    }
    buffer_clear(data);
    buffer_append(data, text, capacity - out_left);
    return 0;
}

int unwrap_encodings(Buffer *data, size_t *unpacked_size, Error *err)
{
    for (int layer = 0; layer < LAYER_LIMIT; layer++) {
        int r = 0;
        if (is_gzip(data->data, data->size))
            r = gunzip(data, unpacked_size, err);
        else if (is_utf16(data))
            r = decode_utf16(data, err);
        else if (!unwrap_likely_base64(data))
            break;
        if (r < 0)
            return r;
    }
    return 0;
}

static const char *next_line(const char *line, const char *end)
{
    const char *line_end = memchr(line, '\n', (size_t)(end - line));
    return line_end ? line_end + 1 : end;
}

static size_t shared_indentation(const char *text, const char *end)
{
    const char *first = NULL;
    size_t shared = 0;
    for (const char *line = text; line < end; line = next_line(line, end)) {
        size_t width = strspn(line, " \t");
        if (line + width == end || line[width] == '\r' || line[width] == '\n')
            continue;
        if (!first) {
            first = line;
            shared = width;
        }
        size_t same = 0;
        while (same < shared && line[same] == first[same])
            same++;
        shared = same;
    }
    return shared;
}

bool unwrap_margin(Buffer *data)
{
    if (data->size == 0)
        return false;
    const char *text = data->data + mark_length(data);
    const char *end = data->data + data->size;
    size_t margin = shared_indentation(text, end);
    if (margin == 0 && text == data->data)
        return false;

    AUTO_BUFFER Buffer plain = {0};
    for (const char *line = text; line < end; line = next_line(line, end)) {
        size_t width = strspn(line, " \t");
        const char *rest = line + (width < margin ? width : margin);
        buffer_append(&plain, rest, (size_t)(next_line(line, end) - rest));
    }
    replace(data, &plain);
    return true;
}

void unwrap_line_ends(Buffer *data)
{
    bool has_line_feed = strchr(buffer_text(data), '\n') != NULL;
    size_t size = 0;
    for (size_t i = 0; i < data->size; i++) {
        char c = data->data[i];
        if (c == '\r' && !has_line_feed)
            c = '\n';
        /* A file that was converted twice has two carriage returns. */
        bool ends_line = c == '\n' || (c == '\r' && i + 1 == data->size);
        while (ends_line && size > 0 && data->data[size - 1] == '\r')
            size--;
        data->data[size++] = (char)(ends_line ? '\n' : c);
    }
    truncate_to(data, size);
}
