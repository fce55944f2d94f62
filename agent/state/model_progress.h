/* Each model's state in this boot, under its model_id. */
#pragma once

#include "state/progress.h"

/*
 * Replaces this model's record, and reports to the gate for the plan of the moment, since a fetch
 * outlasts a change of other fields. With a NULL progress it only reports.
 */
int model_progress_publish(const Progress *progress, Error *err);
void model_progress_read(ProgressList *ret);
/* NULL if it has no record yet. */
const Progress *model_progress_find(const ProgressList *list, const ModelConfig *model);
/* The caller clears the line. */
ProgressSum model_progress_add_up(const Config *config, const ProgressList *list);
