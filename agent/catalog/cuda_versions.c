#include "catalog/cuda_versions.h"

#include "base/text.h"
#include "base/version.h"

/* The branch that each release shipped with, from NVIDIA's CUDA Toolkit release notes. */
static const struct {
    const char *cuda;
    long branch;
} releases[] = {
    {"11.0", 450}, {"11.1", 455}, {"11.2", 460}, {"11.3", 465}, {"11.4", 470}, {"11.5", 495},
    {"11.6", 510}, {"11.7", 515}, {"11.8", 520}, {"12.0", 525}, {"12.1", 530}, {"12.2", 535},
    {"12.3", 545}, {"12.4", 550}, {"12.5", 555}, {"12.6", 560}, {"12.8", 570}, {"12.9", 575},
    {"13.0", 580}, {"13.1", 590}, {"13.2", 595}, {"13.3", 610},
};

bool cuda_runs_under(const char *request, const char *ceiling)
{
    if (text_is_empty(request))
        return true;

    /* A patch release needs no newer driver than its first. */
    const char *lowest = request + strcspn(request, "0123456789");
    long major = version_part(lowest, 0);
    if (major != version_part(ceiling, 0))
        return major < version_part(ceiling, 0);
    return version_part(lowest, 1) <= version_part(ceiling, 1);
}

long cuda_oldest_branch(const char *request)
{
    if (text_is_empty(request))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        if (cuda_runs_under(request, releases[i].cuda))
            return releases[i].branch;
    }
    return releases[ARRAY_SIZE(releases) - 1].branch;
}
