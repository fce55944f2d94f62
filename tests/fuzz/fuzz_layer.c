/* A layer: its compression, and entries that must leave all outside its folder alone. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "common/jail.h"
#include "common/script.h"
#include "image/layer/layer_extract.h"

#define BLOCK_SIZE 512
#define DECODED_LIMIT ((size_t)1 << 18)

typedef struct Pieces {
    const Buffer *whole;
    size_t size;
    size_t given;
} Pieces;

static size_t next_piece(void *context, const uint8_t **ret)
{
    Pieces *pieces = context;
    size_t left = pieces->whole->size - pieces->given;
    size_t size = left < pieces->size ? left : pieces->size;
    *ret = (const uint8_t *)buffer_text(pieces->whole) + pieces->given;
    pieces->given += size;
    return size;
}

static ssize_t decode(const Buffer *blob, size_t piece_size, uint8_t *ret)
{
    Pieces pieces = {blob, .size = piece_size};
    AUTO_DECODER Decoder *decoder = decoder_new((ByteSource){next_piece, &pieces}, false);
    Error err = {0};
    return decoder_read(decoder, ret, DECODED_LIMIT, &err);
}

/* Where a download happens to be split must not change what it decodes to. */
static void read_blob(void)
{
    static uint8_t whole[DECODED_LIMIT], split[DECODED_LIMIT];
    AUTO_BUFFER Buffer blob = {0};
    for (bool more = script_next(&blob); more; more = script_next(&blob))
        buffer_add_char(&blob, '\f');
    blob.size -= blob.size > 0;
    ssize_t size = decode(&blob, SIZE_MAX, whole);
    ssize_t split_size = decode(&blob, 4 + blob.size % 7, split);
    EXPECT(size < 0 || split_size < 0 ||
           (size == split_size && memcmp(whole, split, (size_t)size) == 0));
}

static void add_block(Buffer *tar, char type, const char *name, const char *target, unsigned mode,
                      const char *content)
{
    char header[BLOCK_SIZE] = {0};
    size_t size = strlen(content);
    unsigned sum = 0;
    snprintf(header, 100, "%s", name);
    snprintf(header + 100, 58, "%07o %07o %07o %011zo %011o         %c", mode & 07777, 1, 2, size,
             3, type);
    snprintf(header + 157, 100, "%s", target);
    memcpy(header + 257, "ustar\00000", 9);
    for (size_t i = 0; i < sizeof(header); i++)
        sum += (uint8_t)header[i];
    snprintf(header + 148, 7, "%06o", sum);
    buffer_append(tar, header, sizeof(header));
    buffer_add(tar, content);
    while (tar->size % BLOCK_SIZE)
        buffer_add_char(tar, 0);
}

/* A line is TYPE NAME TARGET MODE PAX-RECORD..., since a changed header fails its checksum. */
static void add_entry(Buffer *tar, const char *line)
{
    AUTO_LIST StringList words = {0};
    AUTO_BUFFER Buffer records = {0};
    list_split(&words, line, " ");
    while (words.count < 4)
        list_add(&words, "755");
    for (size_t i = 4; i < words.count; i++)
        buffer_printf(&records, "%04zu %s\n", strlen(words.items[i]) + 6, words.items[i]);
    if (records.size > 0)
        add_block(tar, 'x', "pax", "", 0, records.data);
    char type = words.items[0][0];
    add_block(tar, type, words.items[1], words.items[2], strtoul(words.items[3], NULL, 8),
              type == '0' ? words.items[2] : "");
}

static void extract(const char *lines, const char *root, const StringList *lower)
{
    AUTO_LIST StringList entries = {0};
    AUTO_BUFFER Buffer tar = {0};
    AUTO(layer_parents_clear) LayerParents parents = {0};
    Error err = {0};
    list_split(&entries, lines, "\n");
    for (size_t i = 0; i < entries.count; i++)
        add_entry(&tar, entries.items[i]);
    Pieces pieces = {&tar, .size = 700};
    const LayerTarget target = {root, lower->count == 0, &(SpaceReserve){0}, &parents};
    if (layer_extract((ByteSource){next_piece, &pieces}, &target, &err) == 0)
        (void)layer_parents_repair(&parents, root, lower, &err);
}

/* Any write, link, chown or chmod moves a change time, but maybe not within one tick. */
static char *describe_outside(void)
{
    static const char *const paths[] = {"/", "/outside", "/outside/file"};
    Buffer text = {0};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        struct stat status = {0};
        (void)lstat(paths[i], &status);
        buffer_printf(&text, "%o %u %lu %ld %ld %ld ", status.st_mode, status.st_uid,
                      (unsigned long)status.st_nlink, status.st_size, status.st_mtim.tv_sec,
                      status.st_ctim.tv_nsec);
    }
    return buffer_take(&text);
}

static void read_layers(void)
{
    AUTO_FREE char *base = script_next_text();
    AUTO_FREE char *upper = script_next_text();
    jail_write("/outside/file", "", 0);
    EXPECT(mkdir("/base", 0755) == 0 && mkdir("/upper", 0755) == 0);
    AUTO_FREE char *before = describe_outside();
    extract(base, "/base", &(StringList){0});
    extract(upper, "/upper", &(StringList){(char *[]){"/base"}, 1});
    AUTO_FREE char *after = describe_outside();
    EXPECT(text_equal(before, after));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    jail_build();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Reader readers[] = {{"blob", read_blob}, {"layers", read_layers}};
    script_run(data, size, readers, ARRAY_SIZE(readers));
    return 0;
}
