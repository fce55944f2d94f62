#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "image/layer/layer_extract.h"
#include "image/layer/layer_path.h"
#include "image/use_cri.h"

#define TAR_BLOCK 512

static void names_are_cleaned(void **state)
{
    static const char *const cases[][2] = {{"a/b", "/a/b"},     {"./a//b/", "/a/b"},
                                           {"a/../../b", "/b"}, {".", ""},
                                           {"/../", ""},        {"..a/...", "/..a/..."}};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *clean = layer_path_clean(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
    }
}

static void links_are_followed_inside_the_root(void **state)
{
    const char *root = *state;
    static const char *const links[][2] = {
        {"abs", "/usr/lib"}, {"up", "../../../etc"}, {"chain", "abs/../bin"}, {"loop", "loop"}};
    static const char *const cases[][2] = {
        {"abs/x", "/usr/lib/x"}, {"up/passwd", "/etc/passwd"}, {"chain", "/usr/bin"}, {"..", ""}};
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", root, links[i][0]);
        assert_int_equal(symlink(links[i][1], path), 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *resolved = NULL;
        assert_int_equal(layer_path_resolve(root, cases[i][0], &resolved), 0);
        assert_string_equal(text_after(resolved, root), cases[i][1]);
    }
    AUTO_FREE char *never = NULL;
    assert_int_equal(layer_path_resolve(root, "loop/x", &never), -ELOOP);
}

/* These are what a fault in layer_path_resolve would give. */
static void the_kernel_keeps_a_badly_resolved_path_inside(void **state)
{
    AUTO_FREE char *root = xasprintf("%s/layer", (char *)*state);
    AUTO_FREE char *beside = xasprintf("%s/layer-beside", (char *)*state);
    AUTO_FREE char *link = xasprintf("%s/link", root);
    AUTO_FREE char *climbing = xasprintf("%s/../layer-beside", root);
    assert_int_equal(mkdir(root, 0755) | mkdir(beside, 0755) | symlink(beside, link), 0);
    assert_int_equal(layer_path_open(root, link), -ELOOP);
    assert_int_equal(layer_path_open(root, beside), -EXDEV);
    assert_true(layer_path_open(root, climbing) < 0);
    AUTO_CLOSE int fd = layer_path_open(root, root);
    assert_int_equal(faccessat(fd, "link", F_OK, AT_SYMLINK_NOFOLLOW), 0);
}

typedef struct Swap {
    Buffer tar;
    size_t given;
    char *folder;
    char *moved;
    char *outside;
} Swap;

/* Turns the first entry's folder into a link behind the first fence's back. */
static size_t swap_after_first_entry(void *context, const uint8_t **ret)
{
    Swap *swap = context;
    if (swap->given == TAR_BLOCK)
        assert_int_equal(rename(swap->folder, swap->moved) || symlink(swap->outside, swap->folder),
                         0);
    *ret = (uint8_t *)swap->tar.data + swap->given;
    swap->given += TAR_BLOCK;
    return swap->given <= swap->tar.size ? TAR_BLOCK : 0;
}

static void add_header(Buffer *tar, const char *name, char type, const char *target)
{
    char header[TAR_BLOCK] = {0};
    unsigned sum = 0;
    snprintf(header, 100, "%s", name);
    snprintf(header + 100, 58, "0000777 %07o %07o %011o %011o         %c", getuid(), getgid(), 0, 0,
             type);
    snprintf(header + 157, 100, "%s", target);
    memcpy(header + 257, "ustar\00000", 9);
    for (size_t at = 0; at < sizeof(header); at++)
        sum += (uint8_t)header[at];
    snprintf(header + 148, 7, "%06o", sum);
    buffer_append(tar, header, sizeof(header));
}

static const SpaceReserve no_reserve;

static void a_link_that_the_first_fence_has_missed_leads_nowhere(void **state)
{
    AUTO_FREE char *root = xasprintf("%s/layer", (char *)*state);
    AUTO_FREE char *folder = xasprintf("%s/a", root);
    AUTO_FREE char *moved = xasprintf("%s/moved", root);
    AUTO_FREE char *outside = xasprintf("%s/outside", (char *)*state);
    AUTO_BUFFER Buffer tar = {0};
    AUTO(layer_parents_clear) LayerParents parents = {0};
    Error err = {0};
    assert_int_equal(mkdir(root, 0755) | mkdir(outside, 0755), 0);
    add_header(&tar, "a/first", '0', "");
    add_header(&tar, "a/second", '0', "");
    Swap swap = {tar, 0, folder, moved, outside};
    LayerTarget target = {root, true, &no_reserve, &parents};
    assert_int_equal(layer_extract((ByteSource){swap_after_first_entry, &swap}, &target, &err), 0);
    AUTO_FREE char *second = xasprintf("%s/second", moved);
    assert_true(file_exists(second));
    assert_int_equal(rmdir(outside), 0);
}

/* Even unconfined, none of these names would lead further up than the scratch folder. */
static char *random_name(uint64_t *seed, const char *outside)
{
    const char *const starts[] = {"", "", "", "../outside/", outside, "a/../../outside/"};
    static const char *const ends[] = {
        "a", "b", "file", "a/b", "a/file", "b/a", ".wh.file", "a/.wh.file", "b/.wh..wh..opq", ""};
    const char *start = starts[random_below(seed, ARRAY_SIZE(starts))];
    return xasprintf("%s./%s", start, ends[random_below(seed, ARRAY_SIZE(ends))]);
}

/* Empty files, hard links, symbolic links and folders, as ustar headers. */
static void write_random_tar(uint64_t *seed, const char *outside, Buffer *ret)
{
    for (int i = 0; i < 8; i++) {
        AUTO_FREE char *name = random_name(seed, outside);
        AUTO_FREE char *target = random_name(seed, outside);
        add_header(ret, name, "01225"[random_below(seed, 5)], target);
    }
}

static size_t all_at_once(void *context, const uint8_t **ret)
{
    Buffer *tar = context;
    size_t size = tar->size;
    *ret = (uint8_t *)tar->data;
    tar->size = 0;
    return size;
}

static void assert_untouched(const char *path, const struct stat *before)
{
    struct stat now;
    assert_int_equal(lstat(path, &now), 0);
    assert_memory_equal(&now.st_ctim, &before->st_ctim, sizeof(now.st_ctim));
}

static void no_entry_reaches_outside(void **state)
{
    AUTO_FREE char *root = xasprintf("%s/layer", (char *)*state);
    AUTO_FREE char *outside = xasprintf("%s/outside/", (char *)*state);
    AUTO_FREE char *file = xasprintf("%sfile", outside);
    struct stat folder_before, file_before;
    Error err = {0};
    int whole = 0;
    assert_int_equal(file_write_text(file, "untouched", 0600, &err), 1);
    assert_int_equal(lstat(outside, &folder_before) | lstat(file, &file_before), 0);

    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        AUTO_BUFFER Buffer tar = {0};
        AUTO(layer_parents_clear) LayerParents parents = {0};
        LayerTarget target = {root, round % 2, &no_reserve, &parents};
        write_random_tar(&seed, outside, &tar);
        if (round % 10 == 0)
            tar.data[random_below(&seed, 4096)] ^= 1;
        assert_int_equal(mkdir(root, 0755), 0);
        int r = layer_extract((ByteSource){all_at_once, &tar}, &target, &err);
        assert_true(r == 0 || r == PULL_USE_CRI);
        whole += r == 0;
        assert_untouched(outside, &folder_before);
        assert_untouched(file, &file_before);
        assert_int_equal(file_remove_tree(root, &err), 0);
    }
    assert_true(whole > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_cleaned),
        scratch_test(links_are_followed_inside_the_root),
        scratch_test(the_kernel_keeps_a_badly_resolved_path_inside),
        scratch_test(a_link_that_the_first_fence_has_missed_leads_nowhere),
        scratch_test(no_entry_reaches_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
