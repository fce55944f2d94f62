#include "gpu/nvml.h"

#include "gpu/library.h"

#define REQUIRED(name, ...) {"nvml" #name, offsetof(Nvml, name), false},
#define OPTIONAL(name, ...) {"nvml" #name, offsetof(Nvml, name), true},

static const LibrarySymbol symbols[] = {REQUIRED(ErrorString, NvmlResult) NVML_FUNCTIONS(REQUIRED)
                                            NVML_NEWER_FUNCTIONS(OPTIONAL)};

static const char *fix_for(NvmlResult result)
{
    switch (result) {
    case NVML_DRIVER_NOT_LOADED:
        return "load the nvidia kernel module; `dmesg | grep NVRM` says why it does not load";
    case NVML_VERSION_MISMATCH:
        return "the kernel module and the libraries are of different drivers: reboot if the "
               "driver was just upgraded, else set gpu.driver.version to install one whole driver";
    case NVML_NO_PERMISSION:
        return "run as root, with access to /dev/nvidia*";
    case NVML_RESET_REQUIRED:
        return NVML_RESET_FIX;
    default:
        return "replace the instance; if the next one fails too, try another gpu.driver.version";
    }
}

int nvml_error(const Nvml *nvml, NvmlResult result, Error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *action = xvasprintf(format, args);
    va_end(args);
    (void)error_set(err, -EIO, "%s: %s (NVML error %d)", action, nvml->ErrorString(result), result);
    return error_fix(err, "%s", fix_for(result));
}

int nvml_open(Nvml *ret, Error *err)
{
    void *library = NULL;

    *ret = (Nvml){0};
    if (library_load(NVML_LIBRARY, symbols, ARRAY_SIZE(symbols), ret, &library, err) < 0)
        return error_code(err);

    NvmlResult result = ret->Init_v2();
    if (result != NVML_OK)
        return nvml_error(ret, result, err, "start NVML");
    ret->library = library;
    return 0;
}

void nvml_close(Nvml *nvml)
{
    if (nvml->library)
        (void)nvml->Shutdown();
    nvml->library = NULL;
}

bool nvml_link_field(const Nvml *nvml, NvmlDevice device, unsigned id, unsigned link, unsigned *ret)
{
    NvmlField field = {id, link, .result = NVML_NOT_SUPPORTED};
    bool is_known =
        nvml->DeviceGetFieldValues(device, 1, &field) == NVML_OK && field.result == NVML_OK;
    *ret = is_known ? field.value.low : 0;
    return is_known;
}

bool nvml_field(const Nvml *nvml, NvmlDevice device, unsigned id, unsigned *ret)
{
    return nvml_link_field(nvml, device, id, 0, ret);
}
