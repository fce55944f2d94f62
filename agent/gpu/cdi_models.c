#include "gpu/cdi_models.h"

#include <sys/stat.h>

#include "base/process.h"
#include "state/files.h"

void cdi_add_models(const Config *config, cJSON *edits)
{
    for (const ModelConfig *model = config->models; model < config->models + config->model_count;
         model++) {
        AUTO_FREE char *id = model_id(model);
        /*
         * The mark is a null device, so it changes nothing in the container. While it is missing,
         * containerd cannot create one, and the kubelet tries again without counting a crash.
         */
        cJSON *mark = json_append_object(edits, "deviceNodes");
        json_set_string(mark, "path", "/dev/null");
        json_set_printf(mark, "hostPath", MODEL_POINT_DIRECTORY "/%s" MODEL_MARK_SUFFIX, id);
        if (!model->mount_path)
            continue;

        /* As a slave of the host's mount point, it gets a model that is mounted there later. */
        cJSON *mount = json_append_object(edits, "mounts");
        json_set_printf(mount, "hostPath", MODEL_POINT_DIRECTORY "/%s", id);
        json_set_string(mount, "containerPath", model->mount_path);
        json_set(mount, "options",
                 cJSON_CreateStringArray(ARGV("ro", "nosuid", "nodev", "rbind", "rslave"), 5));
    }
}

int cdi_check_models(const Config *config, Error *err)
{
    for (size_t i = 0; i < config->model_count; i++) {
        AUTO_FREE char *id = model_id(&config->models[i]);
        AUTO_FREE char *point = xasprintf(MODEL_POINT_DIRECTORY "/%s", id);
        struct stat status;
        if (stat(point, &status) < 0 || status.st_nlink > 0)
            continue;
        (void)error_set(err, -ENOENT, "the model %s has been deleted", config->models[i].name);
        return error_fix(err, "run 'gpuboot init' to fetch it again");
    }
    return 0;
}

void cdi_drop_models(cJSON *edits)
{
    cJSON *lists[] = {json_member(edits, "deviceNodes"), json_member(edits, "mounts")};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (cJSON *each = lists[i] ? lists[i]->child : NULL, *next; each; each = next) {
            const char *path = json_string(each, "hostPath");
            next = each->next;
            if (path && text_after(path, MODEL_POINT_DIRECTORY "/"))
                cJSON_Delete(cJSON_DetachItemViaPointer(lists[i], each));
        }
    }
}
