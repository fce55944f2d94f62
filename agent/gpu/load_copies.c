#include <math.h>
#include <sys/param.h>

#include "gpu/load.h"
#include "state/progress.h"

#define COPY_SIZE ((size_t)128 << 20)
/* The first may find the link in a slow state, so the best counts. */
#define REPEATS 4
#define PORTABLE 1

typedef struct Copier {
    Cuda cuda;
    size_t size;
    uint64_t *sent; /* both are pinned */
    uint64_t *back;
} Copier;

typedef struct End {
    CudaGpu gpu;
    CudaAddress buffer;
} End;

static void judge(Copier *copier, double seconds, const char *way, CheckResult *result)
{
    Error err = {0};
    if (copier->cuda.result) {
        (void)cuda_error(&copier->cuda, "time its copies", &err);
        load_warn_of(&err, result);
        copier->cuda.result = 0;
    } else if (memcmp(copier->sent, copier->back, copier->size) != 0) {
        result_fail(result, CUDA_FAULTY_FIX, "a copy %s arrived changed", way);
    } else {
        result->figure = (double)copier->size / seconds;
        AUTO_FREE char *rate = progress_size_text((int64_t)result->figure);
        result_pass(result, "%s/s %s", rate, way);
    }
}

static void copy_with_host(Copier *copier, End *end, CheckResult *result)
{
    Cuda *cuda = &copier->cuda;
    double best = INFINITY;
    memset(copier->back, 0, copier->size);
    (void)CU(cuda, CtxSetCurrent, end->gpu.context);
    for (int i = 0; i < REPEATS; i++) {
        cuda_start_timer(cuda, &end->gpu);
        (void)(CU(cuda, MemcpyHtoD_v2, end->buffer, copier->sent, copier->size) &&
               CU(cuda, MemcpyDtoH_v2, copier->back, end->buffer, copier->size));
        best = fmin(best, cuda_stop_timer(cuda, &end->gpu) / 2);
    }
    judge(copier, best, "to and from the host", result);
}

static void copy_to_peer(Copier *copier, End *from, const End *to, CheckResult *result)
{
    Cuda *cuda = &copier->cuda;
    double best = INFINITY;
    int can_reach = 0;
    if (CU(cuda, DeviceCanAccessPeer, &can_reach, from->gpu.device, to->gpu.device) && !can_reach) {
        result_unsupported(result);
        return;
    }
    (void)(CU(cuda, CtxSetCurrent, to->gpu.context) &&
           CU(cuda, MemsetD8_v2, to->buffer, 0, copier->size) && CU(cuda, CtxSynchronize, ) &&
           CU(cuda, CtxSetCurrent, from->gpu.context) &&
           CU(cuda, MemcpyHtoD_v2, from->buffer, copier->sent, copier->size) &&
           CU(cuda, CtxEnablePeerAccess, to->gpu.context, 0));
    for (int i = 0; i < REPEATS; i++) {
        cuda_start_timer(cuda, &from->gpu);
        (void)CU(cuda, MemcpyPeer, to->buffer, to->gpu.context, from->buffer, from->gpu.context,
                 copier->size);
        best = fmin(best, cuda_stop_timer(cuda, &from->gpu));
    }
    (void)(CU(cuda, CtxSetCurrent, to->gpu.context) &&
           CU(cuda, MemcpyDtoH_v2, copier->back, to->buffer, copier->size));
    judge(copier, best, "to the next GPU", result);
}

static int set_up(Copier *copier, const StringList *uuids, End *ends, Error *err)
{
    Cuda *cuda = &copier->cuda;
    AUTO_FREE char *visible = list_join(uuids, ",");
    size_t free_size = 0, total = 0;
    if (cuda_open(visible, cuda, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < uuids->count; i++) {
        (void)(cuda_enter(cuda, (int)i, &ends[i].gpu) &&
               CU(cuda, MemGetInfo_v2, &free_size, &total));
        copier->size = MIN(copier->size, free_size / 2 & ~(size_t)7);
        (void)CU(cuda, MemAlloc_v2, &ends[i].buffer, copier->size);
    }
    if (!CU(cuda, MemHostAlloc, (void **)&copier->sent, copier->size, PORTABLE) ||
        !CU(cuda, MemHostAlloc, (void **)&copier->back, copier->size, PORTABLE))
        return cuda_error(cuda, "time its copies", err);
    for (size_t i = 0; i < copier->size / sizeof(uint64_t); i++)
        copier->sent[i] = (i + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return 0;
}

int load_copies(const StringList *uuids, CheckResults *ret, Error *err)
{
    Copier copier = {.size = COPY_SIZE};
    AUTO_FREE End *ends = xcalloc(uuids->count, sizeof(End));
    if (set_up(&copier, uuids, ends, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < uuids->count; i++)
        copy_with_host(&copier, &ends[i], &ret[i].of[CHECK_HOST_COPY]);
    /* Round a ring. A copy is read back through the host, so both ends must have passed that. */
    for (size_t i = 0; i < uuids->count; i++) {
        size_t next = (i + 1) % uuids->count;
        if (next == i)
            result_unsupported(&ret[i].of[CHECK_PEER_COPY]);
        else if (ret[i].of[CHECK_HOST_COPY].outcome == OUTCOME_PASSED &&
                 ret[next].of[CHECK_HOST_COPY].outcome == OUTCOME_PASSED)
            copy_to_peer(&copier, &ends[i], &ends[next], &ret[i].of[CHECK_PEER_COPY]);
    }
    return 0;
}
