/* Stands in for NVIDIA's vectorAdd sample: it takes the first GPU, and reads back what it wrote. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(name, ...) check(#name, ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__))

static void check(const char *name, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s has failed with CUDA error %d\n", name, result);
    exit(EXIT_FAILURE);
}

int main(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CUdevice device = 0;
    CUcontext context = NULL;
    CUdeviceptr address = 0;
    unsigned char byte = 0;
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return EXIT_FAILURE;
    }
    CALL(cuInit, 0);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc_v2, &address, 1);
    CALL(cuMemsetD8_v2, address, 7, 1);
    CALL(cuMemcpyDtoH_v2, &byte, address, 1);
    puts(byte == 7 ? "Test PASSED" : "Test FAILED");
    return byte != 7;
}
