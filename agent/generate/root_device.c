#include "generate/root_device.h"

/* An AMI that is built from one of these keeps its root device, and often the word. */
static const char *const on_sda1[] = {"ubuntu",    "canonical", "rhel", "redhat", "rocky",
                                      "almalinux", "centos",    "suse", "sles"};

static bool starts_a_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strcasestr(at, word)); at++) {
        if (at == text || strchr("/-_ .*", at[-1]))
            return true;
    }
    return false;
}

const char *root_device_of_ami(const char *ami)
{
    for (size_t i = 0; i < ARRAY_SIZE(on_sda1); i++) {
        if (starts_a_word(ami, on_sda1[i]))
            return "/dev/sda1";
    }
    return "/dev/xvda";
}

const char *root_device(const Recipe *recipe)
{
    const Config *config = &recipe->config;
    const char *given = json_string(config->document, "spec.pool.volume.device");
    return given ? given : root_device_of_ami(config->pool.ami);
}
