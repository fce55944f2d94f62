#include "state/image_progress.h"

#include "base/clock.h"
#include "base/file.h"
#include "state/files.h"

int image_progress_publish(const Config *config, const Progress *progress, Error *err)
{
    AUTO_CLOSE int lock = file_lock(IMAGES_LOCK_PATH, clock_now_ms() + 10 * SECOND_MS, err);
    if (lock < 0 || (progress && progress_save(IMAGE_PROGRESS_PATH, "images", progress, err) < 0))
        return error_code(err);

    AUTO_PROGRESS ProgressList all = {0};
    ProgressSum sum = {"Image", "Pulling", .state = HOLD_RELEASED};
    image_progress_read(&all);
    for (const ImageConfig *each = config->images; each < config->images + config->image_count;
         each++)
        progress_add_up(&sum, each->name, each->policy, progress_find(&all, each->name));
    AUTO_FREE char *line = buffer_take(&sum.line);
    return gate_report("images", config, sum.state, line, err);
}

void image_progress_read(ProgressList *ret)
{
    progress_load(IMAGE_PROGRESS_PATH, "images", ret);
}
