/* Polynomials are reflected: a word's top bit stands for 1, and the next for x. */
#include "base/crc64.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL UINT64_C(0x9A6C9329AC4BC9B5)
#define ONE (UINT64_C(1) << 63)
#define LANE_COUNT 8
#define STRIDE (LANE_COUNT * sizeof(Lane))

typedef uint64_t Lane __attribute__((vector_size(16)));

/* Every CPU in EC2 can multiply without carries. */
#ifdef __aarch64__
#include <arm_neon.h>
#define CARRYLESS __attribute__((target("+crypto")))
#define MULTIPLY_HALVES(a, b, half) ((Lane)vmull_p64((a)[half], (b)[half]))
#else
#include <immintrin.h>
#define CARRYLESS __attribute__((target("pclmul")))
#define MULTIPLY_HALVES(a, b, half)                                                                \
    ((Lane)_mm_clmulepi64_si128((__m128i)(a), (__m128i)(b), (half)*0x11))
#endif

static uint64_t byte_table[256];
static Lane stride_factors;

static uint64_t times_x(uint64_t a)
{
    return a >> 1 ^ (a & 1 ? POLYNOMIAL : 0);
}

static uint64_t multiply(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    for (; a; a <<= 1, b = times_x(b))
        product ^= a & ONE ? b : 0;
    return product;
}

static uint64_t power_of_x(uint64_t exponent)
{
    uint64_t result = ONE;
    for (uint64_t square = times_x(ONE); exponent; exponent >>= 1) {
        if (exponent & 1)
            result = multiply(result, square);
        square = multiply(square, square);
    }
    return result;
}

static void make_tables(void)
{
    for (unsigned byte = 0; byte < 256; byte++)
        byte_table[byte] = multiply(byte, ONE >> 8);
    /* One less than each half has to move, since a reflected product gains a factor of x. */
    stride_factors = (Lane){power_of_x(8 * STRIDE + 63), power_of_x(8 * STRIDE - 1)};
}

static uint64_t add_bytes(uint64_t state, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        state = state >> 8 ^ byte_table[(uint8_t)state ^ data[i]];
    return state;
}

/* Folds the lanes onto each further stride, so that they keep the remainder of all so far. */
CARRYLESS static void fold(Lane lanes[restrict LANE_COUNT], const uint8_t *data, size_t size)
{
    Lane factors = stride_factors;
    for (size_t at = STRIDE; at < size; at += STRIDE) {
#pragma GCC unroll 8
        for (size_t i = 0; i < LANE_COUNT; i++) {
            Lane next;
            memcpy(&next, data + at + i * sizeof(Lane), sizeof(Lane));
            lanes[i] = MULTIPLY_HALVES(lanes[i], factors, 0) ^
                       MULTIPLY_HALVES(lanes[i], factors, 1) ^ next;
        }
    }
}

#ifdef __x86_64__
/* The same with two lanes at once, on Ice Lake, Zen 3 and later. */
__attribute__((target("avx2,vpclmulqdq"))) static void fold_pairs(Lane lanes[LANE_COUNT],
                                                                  const uint8_t *data, size_t size)
{
    __m256i pairs[LANE_COUNT / 2], factors = _mm256_broadcastsi128_si256((__m128i)stride_factors);
    memcpy(pairs, lanes, STRIDE);
    for (size_t at = STRIDE; at < size; at += STRIDE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANE_COUNT / 2; i++)
            pairs[i] = _mm256_clmulepi64_epi128(pairs[i], factors, 0) ^
                       _mm256_clmulepi64_epi128(pairs[i], factors, 0x11) ^
                       _mm256_loadu_si256((const __m256i *)(data + at) + i);
    }
    memcpy(lanes, pairs, STRIDE);
}
#define BEST_FOLD (__builtin_cpu_supports("vpclmulqdq") ? fold_pairs : fold)
#else
#define BEST_FOLD fold
#endif

static uint64_t add_strides(uint64_t state, const uint8_t *data, size_t size)
{
    Lane lanes[LANE_COUNT];
    memcpy(lanes, data, STRIDE);
    lanes[0] ^= (Lane){state, 0};
    BEST_FOLD(lanes, data, size);
    return add_bytes(0, (const uint8_t *)lanes, STRIDE);
}

uint64_t crc64_add(uint64_t crc, const void *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_tables);
    size_t strided = size - size % STRIDE;
    uint64_t state = strided > 0 ? add_strides(~crc, data, strided) : ~crc;
    return ~add_bytes(state, (const uint8_t *)data + strided, size - strided);
}

uint64_t crc64_join(uint64_t first, uint64_t second, uint64_t second_size)
{
    return (first ? multiply(first, power_of_x(8 * second_size)) : 0) ^ second;
}
