#include "gpu/load.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "state/progress.h"

#define MEMORY_SECONDS 10
#define COMPUTE_SECONDS 40
/* A GPU that is shared by time, as a vGPU is, works for only a part of the time that passes. */
#define WALL_FACTOR 2
#define PIECE_SIZE ((size_t)1 << 30)
#define PIECE_LIMIT 1024
/* 1,024 threads fill any multiprocessor's pipelines. */
#define BLOCKS_PER_MULTIPROCESSOR 4
#define FIRST_ROUNDS 8
#define ROUND_LIMIT (1 << 22)
#define LAUNCH_SECONDS 0.05

typedef struct Load {
    Cuda cuda;
    CudaGpu gpu;
    int multiprocessors;
    unsigned blocks;
} Load;

typedef struct Piece {
    CudaAddress start;
    uint64_t size;
} Piece;

/* What one block of compute.ptx stores. */
typedef struct BlockResults {
    uint32_t threads[CUDA_BLOCK_THREADS];
    uint32_t multiprocessor;
} BlockResults;

void load_warn_of(const Error *failure, CheckResult *result)
{
    result_warn(result, error_remedy(failure), "a deep check could not run: %s", failure->message);
}

static void warn_of_cuda(const Load *load, const char *action, CheckResult *result)
{
    Error err = {0};
    (void)cuda_error(&load->cuda, action, &err);
    load_warn_of(&err, result);
}

/* Nine tenths of what is free, or as much as there turns out to be. Returns the number of pieces.
 */
static size_t take_memory(Cuda *cuda, Piece pieces[PIECE_LIMIT], uint64_t *ret_size)
{
    size_t free_size = 0, total = 0, count = 0;
    (void)CU(cuda, MemGetInfo_v2, &free_size, &total);
    for (size_t left = free_size / 10 * 9 & ~(size_t)7; left > 0 && count < PIECE_LIMIT; count++) {
        pieces[count].size = MIN(left, PIECE_SIZE);
        if (!CU(cuda, MemAlloc_v2, &pieces[count].start, pieces[count].size))
            break;
        left -= pieces[count].size;
        *ret_size += pieces[count].size;
    }
    if (count > 0 && cuda->result == CUDA_OUT_OF_MEMORY)
        cuda->result = 0;
    return count;
}

/* All is written before any is read, which also finds two addresses that lead to one cell. */
static void test_memory(Load *load, CheckResult *result)
{
    Cuda *cuda = &load->cuda;
    Piece pieces[PIECE_LIMIT];
    CudaAddress report = 0, none = 0, wrong = 0;
    void *kernel = NULL;
    uint64_t size = 0;
    (void)(cuda_compile(cuda, "templates/memory.ptx", "pattern", &kernel) &&
           CU(cuda, MemAlloc_v2, &report, sizeof(report)) &&
           CU(cuda, MemsetD8_v2, report, 0, sizeof(report)));
    size_t count = take_memory(cuda, pieces, &size);

    double seconds = 0;
    int64_t deadline_ms = clock_now_ms() + SECOND_MS * WALL_FACTOR * MEMORY_SECONDS;
    unsigned passes = 0;
    while (count > 0 && !cuda->result && !wrong &&
           (passes % 2 || (seconds < MEMORY_SECONDS && clock_left_ms(deadline_ms) > 0))) {
        uint64_t flip = passes++ % 2 ? UINT64_MAX : 0;
        cuda_start_timer(cuda, &load->gpu);
        for (size_t i = 0; i < 2 * count; i++)
            (void)cuda_launch(cuda, kernel, load->blocks,
                              (void *[]){&pieces[i % count].start, &pieces[i % count].size, &flip,
                                         i < count ? &none : &report});
        seconds += cuda_stop_timer(cuda, &load->gpu);
        (void)CU(cuda, MemcpyDtoH_v2, &wrong, report, sizeof(wrong));
    }
    for (size_t i = 0; i < count; i++)
        (void)CU(cuda, MemFree_v2, pieces[i].start);

    result->figure = passes > 0 && !cuda->result ? 2.0 * (double)size * passes / seconds : 0;
    AUTO_FREE char *amount = progress_size_text((int64_t)size);
    AUTO_FREE char *rate = progress_size_text((int64_t)result->figure);
    if (wrong)
        result_fail(result, CUDA_FAULTY_FIX,
                    "its memory at 0x%llx does not hold what was written there", wrong);
    else if (cuda->result)
        warn_of_cuda(load, "test its memory", result);
    else
        result_pass(result, "%s written and read back %u times, at %s/s", amount, passes, rate);
}

/* As compute.ptx. */
static void compute_on_host(uint32_t rounds, uint32_t ret[CUDA_BLOCK_THREADS])
{
    for (uint32_t thread = 0; thread < CUDA_BLOCK_THREADS; thread++) {
        union {
            float real;
            uint32_t bits;
        } sum = {1}, term;
        uint32_t mixed = thread;
        for (uint32_t round = 0; round < rounds; round++) {
            mixed = mixed * 1664525 + 1013904223;
            term.bits = mixed >> 9 | 0x3F800000;
            sum.real = fmaf(sum.real, 0.6F, term.real);
            mixed ^= sum.bits;
        }
        ret[thread] = mixed;
    }
}

/* Returns the GPU's time. */
static double compute_on_gpu(Load *load, void *kernel, CudaAddress address, uint32_t rounds,
                             BlockResults *ret)
{
    Cuda *cuda = &load->cuda;
    (void)CU(cuda, MemsetD8_v2, address, 0, load->blocks * sizeof(*ret));
    cuda_start_timer(cuda, &load->gpu);
    (void)cuda_launch(cuda, kernel, load->blocks, (void *[]){&address, &rounds});
    double seconds = cuda_stop_timer(cuda, &load->gpu);
    (void)CU(cuda, MemcpyDtoH_v2, ret, address, load->blocks * sizeof(*ret));
    return seconds;
}

static void test_compute(Load *load, CheckResult *result)
{
    Cuda *cuda = &load->cuda;
    AUTO_FREE BlockResults *blocks = xcalloc(load->blocks + 1, sizeof(BlockResults));
    uint32_t rounds = FIRST_ROUNDS, expected[CUDA_BLOCK_THREADS];
    bool has_run_on[UINT16_MAX + 1] = {0};
    CudaAddress address = 0;
    void *kernel = NULL;
    (void)(cuda_compile(cuda, "templates/compute.ptx", "churn", &kernel) &&
           CU(cuda, MemAlloc_v2, &address, load->blocks * sizeof(BlockResults)));
    /* Long enough for a launch's own cost to vanish, on whatever GPU this is. */
    while (compute_on_gpu(load, kernel, address, rounds, blocks) < LAUNCH_SECONDS &&
           !cuda->result && rounds < ROUND_LIMIT)
        rounds *= 2;
    compute_on_host(rounds, expected);

    double seconds = 0, launches = 0;
    int covered = 0;
    int64_t deadline_ms = clock_now_ms() + SECOND_MS * WALL_FACTOR * COMPUTE_SECONDS;
    while (!cuda->result && seconds < COMPUTE_SECONDS && clock_left_ms(deadline_ms) > 0) {
        seconds += compute_on_gpu(load, kernel, address, rounds, blocks);
        launches++;
        for (const BlockResults *block = blocks; block < blocks + load->blocks && !cuda->result;
             block++) {
            if (memcmp(block->threads, expected, sizeof(expected)) != 0) {
                result_fail(result, CUDA_FAULTY_FIX,
                            "its multiprocessor %u computed a wrong result", block->multiprocessor);
                return;
            }
            covered += !has_run_on[(uint16_t)block->multiprocessor];
            has_run_on[(uint16_t)block->multiprocessor] = true;
        }
    }
    if (cuda->result) {
        warn_of_cuda(load, "put it under load", result);
        return;
    }
    result->figure = launches * rounds * load->blocks * CUDA_BLOCK_THREADS / seconds;
    result_pass(result, "right results from %d of %d multiprocessors for %.0f s, at %.4g rounds/s",
                covered, load->multiprocessors, seconds, result->figure);
}

int load_device(const char *uuid, CheckResults *ret, Error *err)
{
    Load load = {0};
    if (cuda_open(uuid, &load.cuda, err) < 0)
        return error_code(err);
    (void)(cuda_enter(&load.cuda, 0, &load.gpu) &&
           CU(&load.cuda, DeviceGetAttribute, &load.multiprocessors, CUDA_MULTIPROCESSOR_COUNT,
              load.gpu.device));
    load.blocks = (unsigned)load.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    test_memory(&load, &ret->of[CHECK_MEMORY]);
    if (ret->of[CHECK_MEMORY].outcome == OUTCOME_PASSED)
        test_compute(&load, &ret->of[CHECK_COMPUTE]);
    return 0;
}
