#include "node/model_service.h"

#include "base/codec.h"
#include "base/file.h"
#include "format/template.h"
#include "net/service.h"
#include "node/disks.h"
#include "node/files.h"

#define UNIT_PATH "/run/systemd/system/" MODELS_UNIT

char *model_directory_of(const Config *config)
{
    if (config->model_directory)
        return path_tidy(xstrdup(config->model_directory));
    AUTO_FREE char *disks = disks_first_mount(&config->instance);
    return disks ? xasprintf("%s/models", disks) : xstrdup(MODEL_DEFAULT_DIRECTORY);
}

int model_service_write(const Config *config, const char *gpuboot_path, Error *err)
{
    AUTO_FREE char *directory = model_directory_of(config);
    AUTO_FREE char *models =
        config->model_count ? json_compact(json_at(config->document, "spec.models")) : NULL;
    AUTO_FREE char *variables =
        config->instance.environment ? json_compact(config->instance.environment) : NULL;
    AUTO_FREE char *text = xasprintf("%s %s", models ? models : "", variables ? variables : "");
    char digest[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), digest);

    AUTO_FREE char *program = unit_quote(gpuboot_path);
    AUTO_FREE char *quoted = unit_quote(directory);
    const TemplateValue values[] = {
        {"gpuboot", program}, {"digest", digest}, {"directory", quoted}};
    AUTO_FREE char *unit = template_render("units/" MODELS_UNIT, values, ARRAY_SIZE(values));
    return file_write_text(UNIT_PATH, unit, 0644, err);
}

int model_service_remove(int64_t deadline_ms, Error *err)
{
    return service_stop(MODELS_UNIT, deadline_ms, err) < 0 ? error_code(err)
                                                           : file_remove(UNIT_PATH, err);
}
