#include "state/image_misfit.h"

#include "base/codec.h"
#include "base/file.h"
#include "format/json.h"
#include "state/files.h"

static char *path_of(const char *name, const char *suffix)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(name, strlen(name), hash);
    return xasprintf(IMAGE_MISFIT_PATH_PREFIX "%s%s", hash, suffix);
}

int image_misfit_lock(const char *name, int64_t deadline_ms, Error *err)
{
    AUTO_FREE char *path = path_of(name, ".lock");
    return file_lock(path, deadline_ms, err);
}

bool image_misfit_read(const char *name, ImageMisfit *ret)
{
    AUTO_FREE char *path = path_of(name, ".json");
    AUTO_JSON cJSON *record = NULL;
    Error ignored = {0};
    if (json_read_file(path, &record, &ignored) < 0)
        return false;
    ret->room = (Room){json_int(record, "bytes", 0), json_int(record, "inodes", 0)};
    json_to_error(json_member(record, "error"), &ret->error);
    ret->error.code = -ENOSPC;
    return true;
}

int image_misfit_save(const char *name, const ImageMisfit *misfit, Error *err)
{
    AUTO_FREE char *path = path_of(name, ".json");
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    json_set_string(record, "name", name);
    json_set_int(record, "bytes", misfit->room.bytes);
    json_set_int(record, "inodes", misfit->room.inodes);
    json_set(record, "error", json_from_error(&misfit->error));
    return json_write_file(path, record, 0644, err);
}

void image_misfit_forget(const char *name)
{
    AUTO_FREE char *path = path_of(name, ".json");
    (void)unlink(path);
}
