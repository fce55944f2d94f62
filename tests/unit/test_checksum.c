#include <fcntl.h>

#include "base/crc64.h"
#include "models/checksum.h"
#include "unit.h"

static uint64_t crc_bit_by_bit(const uint8_t *data, size_t size)
{
    uint64_t crc = UINT64_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ data[bit / 8] >> bit % 8) & 1 ? UINT64_C(0x9A6C9329AC4BC9B5) : 0);
    return ~crc;
}

static void crc64_is_the_same_whole_continued_and_joined(void **state)
{
    uint8_t data[3000];
    uint64_t seed = 1;
    (void)state;
    assert_true(crc64_add(0, "123456789", 9) == UINT64_C(0xAE8B14860A799888));
    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (uint8_t)random_below(&seed, 256);
    for (int round = 0; round < 500; round++) {
        const uint8_t *start = data + random_below(&seed, 64);
        size_t size = random_below(&seed, 2900), cut = random_below(&seed, (uint32_t)size + 1);
        uint64_t expected = crc_bit_by_bit(start, size), first = crc64_add(0, start, cut);
        assert_true(crc64_add(first, start + cut, size - cut) == expected);
        assert_true(crc64_join(first, crc64_add(0, start + cut, size - cut), size - cut) ==
                    expected);
    }
}

/* The sums of "123456789" are from coreutils, xxhsum, git hash-object and the CRC catalogue. */
static void each_algorithm_gives_its_published_sum(void **state)
{
    static const Checksum known[] = {
        {ALGORITHM_CRC64NVME, .hex = "ae8b14860a799888"},
        {ALGORITHM_CRC32, .hex = "cbf43926"},
        {ALGORITHM_CRC32C, .hex = "e3069283"},
        {ALGORITHM_SHA1, .hex = "f7c3bc1d808e04732adf679965ccc34ca7ae3441"},
        {ALGORITHM_SHA256,
         .hex = "15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225"},
        {ALGORITHM_SHA512, .hex =
                               "d9e6762dd1c8eaf6d61b3c6192fc408d4d6d5f1176d0c29169bc24e71c3f274a"
                               "d27fcd5811b313d681f7e55ec02d73d499c95455b6b5bb503acf574fba8ffe85"},
        {ALGORITHM_MD5, .hex = "25f9e794323b453885f5181f1b624d0b"},
        {ALGORITHM_XXHASH64, .hex = "8cb841db40e6ae83"},
        {ALGORITHM_XXHASH3, .hex = "72dcb18b67a17dff"},
        {ALGORITHM_XXHASH128, .hex = "33119477ede5dcd5e9716427681d5860"},
        {ALGORITHM_GIT, .hex = "e2e107ac61ac259b87c544f6e7a4eb03422c6c21"},
    };
    AUTO_FREE char *path = xasprintf("%s/file", (char *)*state);
    Error err = {0};
    assert_int_equal(file_write_text(path, "123456789", 0644, &err), 1);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (const Checksum *each = known; each < known + ARRAY_SIZE(known); each++) {
        Verifier *verifier = verifier_new(each, fd, 9);
        assert_int_equal(verifier_read_to(verifier, 4), 0);
        assert_int_equal(verifier_finish(verifier), 1);
        assert_int_equal(verifier_finish(verifier_new(each, fd, 8)), 0);
        assert_int_equal(verifier_finish(verifier_new(each, fd, 10)), -ENODATA);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crc64_is_the_same_whole_continued_and_joined),
        scratch_test(each_algorithm_gives_its_published_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
