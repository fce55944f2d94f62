#include "state/model_progress.h"

#include "base/clock.h"
#include "base/file.h"
#include "state/files.h"

int model_progress_publish(const Progress *progress, Error *err)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    AUTO_CLOSE int lock = file_lock(MODELS_LOCK_PATH, NO_DEADLINE, err);
    if (lock < 0 || plan_read(&config, &facts, err) < 0 ||
        (progress && progress_save(MODEL_PROGRESS_PATH, "models", progress, err) < 0))
        return error_code(err);

    AUTO_PROGRESS ProgressList all = {0};
    model_progress_read(&all);
    ProgressSum sum = model_progress_add_up(&config, &all);
    AUTO_FREE char *line = buffer_take(&sum.line);
    return gate_report_binding("models", &config, sum.state, line, err);
}

void model_progress_read(ProgressList *ret)
{
    progress_load(MODEL_PROGRESS_PATH, "models", ret);
}

const Progress *model_progress_find(const ProgressList *list, const ModelConfig *model)
{
    AUTO_FREE char *id = model_id(model);
    return progress_find(list, id);
}

ProgressSum model_progress_add_up(const Config *config, const ProgressList *list)
{
    ProgressSum sum = {"Model", "Fetching the model", .state = HOLD_RELEASED};
    for (const ModelConfig *each = config->models; each < config->models + config->model_count;
         each++)
        progress_add_up(&sum, each->name, each->policy, model_progress_find(list, each));
    return sum;
}
