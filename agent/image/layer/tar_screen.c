/* What containerd makes of a header is read from Go's archive/tar. */
#include "image/layer/tar_screen.h"

#include <sys/param.h>

#include "base/spelling.h"
#include "image/use_cri.h"

#define RECORD_SIZE 512
#define EXTENSION_LIMIT (1 << 20)
#define KEY_LIMIT 256
#define KNOWN_KEYS "path linkpath uid gid size mtime atime"
#define DIGITS "0123456789"

typedef struct Header {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], type, link[100];
    char magic[8], user[32], group[32], major[8], minor[8];
    char gnu_atime[12], gnu_ctime[12], rest[139], star_mark[4];
} Header;
_Static_assert(sizeof(Header) == RECORD_SIZE, "a header is one record");

/* What the extension headers before an entry say of it. */
typedef struct Extensions {
    StringList keys;
    char seen[4]; /* their types */
    char name_end;
    bool has_link;
    int64_t size; /* or -1 */
    int sparse_keys;
} Extensions;

static size_t take_input(TarScreen *screen, uint64_t most, const uint8_t **ret)
{
    if (screen->input_size == 0)
        screen->input_size = screen->source.next(screen->source.context, &screen->input);
    size_t size = (size_t)MIN(most, screen->input_size);
    *ret = screen->input;
    screen->input += size;
    screen->input_size -= size;
    return size;
}

/* Appends to the headers, and gives how many bytes there were. */
static size_t gather(TarScreen *screen, size_t wanted)
{
    const uint8_t *data;
    size_t got = 0;
    for (size_t size; got < wanted && (size = take_input(screen, wanted - got, &data)); got += size)
        buffer_append(&screen->headers, data, size);
    return got;
}

static bool is_zero(const void *data, size_t size)
{
    static const char zeros[RECORD_SIZE];
    return memcmp(data, zeros, size) == 0;
}

/* Octal, or in base 256 after a first byte of 0x80, or of 0xff if it is negative. */
static bool read_number(const char *field, size_t size, int64_t *ret)
{
    uint8_t first = (uint8_t)field[0];
    size_t at = 0;
    *ret = 0;
    if (first == 0x80 || first == 0xff) {
        for (at = 1; at < size && *ret < INT64_C(1) << 48; at++)
            *ret = *ret << 8 | (uint8_t)(first == 0xff ? ~field[at] : field[at]);
        *ret = first == 0xff ? ~*ret : *ret;
        return at == size;
    }
    while (at < size && field[at] == ' ')
        at++;
    for (; at < size && field[at] >= '0' && field[at] <= '7'; at++)
        *ret = *ret * 8 + field[at] - '0';
    while (at < size && (field[at] == ' ' || field[at] == '\0'))
        at++;
    return at == size;
}

#define IS_NUMBER(field) read_number(field, sizeof(field), &(int64_t){0})

static bool has_plain_fields(const Header *header, int64_t *ret_size)
{
    bool is_gnu = memcmp(header->magic, "ustar  ", sizeof(header->magic)) == 0;
    bool is_posix = memcmp(header->magic, "ustar\00000", sizeof(header->magic)) == 0 &&
                    memcmp(header->star_mark, "tar", sizeof(header->star_mark)) != 0;
    if (!is_gnu && !is_posix && !is_zero(header->magic, sizeof(header->magic)))
        return false;
    /* Early versions of Go wrote the name's beginning where GNU has these times. */
    if (is_gnu && !(IS_NUMBER(header->gnu_atime) && IS_NUMBER(header->gnu_ctime)))
        return false;
    return IS_NUMBER(header->mode) && IS_NUMBER(header->uid) && IS_NUMBER(header->gid) &&
           IS_NUMBER(header->mtime) && IS_NUMBER(header->major) && IS_NUMBER(header->minor) &&
           read_number(header->size, sizeof(header->size), ret_size) && *ret_size >= 0;
}

static bool is_decimal(const char *value, bool is_time)
{
    /* Of "-0.5" libarchive loses the sign. */
    const char *digits = is_time && value[0] == '-' && value[1] != '0' ? value + 1 : value;
    size_t count = strspn(digits, DIGITS);
    const char *rest = digits + count;
    if (is_time && *rest == '.')
        rest += 1 + strspn(rest + 1, DIGITS);
    return count > 0 && count <= 18 && *rest == '\0';
}

/* Of the forms of a sparse file, only 1.0 passes. */
static bool note_sparse_record(const char *key, const char *value, Extensions *extensions)
{
    extensions->sparse_keys++;
    if (text_equal(key, "name"))
        return !text_is_empty(value) && !text_ends_with(value, "/");
    if (text_equal(key, "realsize"))
        return is_decimal(value, false);
    return (text_equal(key, "major") && text_equal(value, "1")) ||
           (text_equal(key, "minor") && text_equal(value, "0"));
}

static bool note_record(const char *key, const char *value, size_t size, Extensions *extensions)
{
    if (extensions->keys.count == KEY_LIMIT || list_contains(&extensions->keys, key))
        return false;
    list_add(&extensions->keys, key);
    if (text_after(key, "SCHILY.xattr."))
        return !text_is_empty(text_after(key, "SCHILY.xattr."));
    if (strlen(value) != size)
        return false;
    if (text_after(key, "GNU.sparse."))
        return note_sparse_record(text_after(key, "GNU.sparse."), value, extensions);
    if (size == 0)
        return true;
    if (text_equal(key, "path"))
        extensions->name_end = value[size - 1];
    extensions->has_link |= text_equal(key, "linkpath");
    if (spelling_is_listed("uid gid size", key))
        return is_decimal(value, false) &&
               (!text_equal(key, "size") || text_to_int(value, &extensions->size));
    return !spelling_is_listed("mtime atime ctime", key) || is_decimal(value, true);
}

static bool is_read_by_containerd(const char *key, const char *value)
{
    return text_after(key, "SCHILY.xattr.") || text_after(key, "GNU.sparse.") ||
           (*value && spelling_is_listed(KNOWN_KEYS, key)) ||
           (text_equal(key, "hdrcharset") && text_equal(value, "BINARY"));
}

/* A record reads "LENGTH KEY=VALUE\n". One is hidden by giving it a key that nobody knows. */
static bool screen_records(char *text, size_t size, Extensions *extensions)
{
    for (size_t length; size > 0; text += length, size -= length) {
        size_t digits = strspn(text, DIGITS);
        length = digits > 0 && digits < 8 && text[digits] == ' ' ? strtoul(text, NULL, 10) : 0;
        if (length < digits + 4 || length > size || text[length - 1] != '\n')
            return false;
        AUTO_FREE char *key = xcalloc(1, length);
        size_t pair_size = length - digits - 2;
        memcpy(key, text + digits + 1, pair_size);
        char *value = strchr(key, '=');
        if (!value || value == key)
            return false;
        *value++ = '\0';
        size_t value_size = pair_size - (size_t)(value - key);
        bool is_read = is_read_by_containerd(key, value);
        if ((is_read || spelling_is_listed(KNOWN_KEYS " ctime uname gname", key)) &&
            !note_record(key, value, value_size, extensions))
            return false;
        if (!is_read)
            text[digits + 1] = '#';
    }
    return true;
}

/* A PAX header, or GNU's long name or long link. The two readers rank a mixture differently. */
static bool screen_extension(TarScreen *screen, char type, int64_t size, Extensions *extensions)
{
    char *seen = extensions->seen;
    size_t start = screen->headers.size, padded = roundup((size_t)size, RECORD_SIZE);
    if (strchr(seen, type) || (*seen && (type == 'x' || *seen == 'x')) || size == 0 ||
        size > EXTENSION_LIMIT || gather(screen, padded) < padded)
        return false;
    seen[strlen(seen)] = type;
    char *text = screen->headers.data + start;
    if (type == 'x')
        return screen_records(text, (size_t)size, extensions);
    size_t length = strnlen(text, (size_t)size);
    if (type == 'L' && length > 0)
        extensions->name_end = text[length - 1];
    extensions->has_link |= type == 'K';
    return length > 0;
}

static bool is_plain_entry(const Header *header, int64_t size, const Extensions *extensions)
{
    size_t length = strnlen(header->name, sizeof(header->name));
    bool is_folder_name = extensions->name_end ? extensions->name_end == '/'
                                               : length == 0 || header->name[length - 1] == '/';
    bool is_link = header->type == '1' || header->type == '2';
    if (is_link ? !extensions->has_link && !header->link[0] : extensions->has_link)
        return false;
    if (header->type == '0' || (header->type == '\0' && !is_folder_name))
        return !is_folder_name && (extensions->sparse_keys == 0 || extensions->sparse_keys == 4);
    return (header->type == '\0' || (header->type >= '1' && header->type <= '6')) && size == 0 &&
           extensions->sparse_keys == 0;
}

/* After one record of zeros, Go wants a second or nothing. */
static bool screen_end(TarScreen *screen)
{
    size_t got = gather(screen, RECORD_SIZE);
    screen->content_left = UINT64_MAX;
    return got == 0 || (got == RECORD_SIZE && is_zero(screen->headers.data + got, got));
}

static bool screen_entry(TarScreen *screen, Header *header, Extensions *extensions)
{
    for (;;) {
        size_t start = screen->headers.size, got = gather(screen, RECORD_SIZE);
        int64_t size;
        if (got < RECORD_SIZE)
            return screen->headers.size == 0;
        memcpy(header, screen->headers.data + start, sizeof(*header));
        if (is_zero(header, sizeof(*header)))
            return start == 0 && screen_end(screen);
        if (!has_plain_fields(header, &size))
            return false;
        if (header->type == 'x' || header->type == 'L' || header->type == 'K') {
            if (!screen_extension(screen, header->type, size, extensions))
                return false;
            continue;
        }
        bool is_plain = is_plain_entry(header, size, extensions);
        size = extensions->size >= 0 ? extensions->size : size;
        screen->content_left = roundup((uint64_t)size, RECORD_SIZE);
        return is_plain && is_plain_entry(header, size, extensions);
    }
}

size_t tar_screen_next(TarScreen *screen, const uint8_t **ret)
{
    if (screen->error.code < 0)
        return 0;
    if (screen->content_left > 0) {
        size_t size = take_input(screen, screen->content_left, ret);
        screen->content_left -= size;
        return size;
    }

    Header header = {0};
    Extensions extensions = {.size = -1};
    screen->headers.size = 0;
    if (!screen_entry(screen, &header, &extensions))
        (void)error_set(&screen->error, PULL_USE_CRI,
                        "its tar stream has an unusual header at '%.100s'", header.name);
    list_clear(&extensions.keys);
    *ret = (const uint8_t *)screen->headers.data;
    return screen->error.code < 0 ? 0 : screen->headers.size;
}

void tar_screen_clear(TarScreen *screen)
{
    buffer_clear(&screen->headers);
}
