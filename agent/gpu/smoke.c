#include "gpu/smoke.h"

#include "gpu/cuda.h"

int smoke_test(const char *uuid, Error *err)
{
    Cuda cuda;
    CudaGpu gpu;
    CudaAddress address = 0;
    void *kernel = NULL;
    uint32_t results[CUDA_BLOCK_THREADS] = {0};
    if (cuda_open(uuid, &cuda, err) < 0)
        return error_code(err);
    if (!cuda_enter(&cuda, 0, &gpu))
        return cuda_error(&cuda, "start CUDA", err);
    if (!cuda_compile(&cuda, "templates/smoke.ptx", "squares", &kernel))
        return cuda_error(&cuda, "compile the test kernel", err);
    if (!CU(&cuda, MemAlloc_v2, &address, sizeof(results)) ||
        !cuda_launch(&cuda, kernel, 1, (void *[]){&address}) || !CU(&cuda, CtxSynchronize, ) ||
        !CU(&cuda, MemcpyDtoH_v2, results, address, sizeof(results)))
        return cuda_error(&cuda, "run the test kernel", err);

    for (uint32_t i = 0; i < CUDA_BLOCK_THREADS; i++) {
        if (results[i] == i * i + 7)
            continue;
        (void)error_set(err, -EIO, "the test kernel computed a wrong result: %u, not %u",
                        results[i], i * i + 7);
        return error_fix(err, CUDA_FAULTY_FIX);
    }
    return 0;
}
