/* Asks NVML for each GPU's UUID, as DCGM does when it starts. */
#include <dlfcn.h>
#include <nvml.h>
#include <stdio.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

int main(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    unsigned count = 0;
    if (!library || CALL(nvmlInit_v2) != NVML_SUCCESS) {
        puts("no NVML");
        return 0;
    }
    (void)CALL(nvmlDeviceGetCount_v2, &count);
    for (unsigned i = 0; i < count; i++) {
        char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
        nvmlDevice_t device = NULL;
        (void)CALL(nvmlDeviceGetHandleByIndex_v2, i, &device);
        (void)CALL(nvmlDeviceGetUUID, device, uuid, sizeof uuid);
        puts(uuid);
    }
    return 0;
}
