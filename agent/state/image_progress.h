/* Each image's state in this boot, as the pullers publish it. */
#pragma once

#include "state/progress.h"

/*
 * Replaces this image's record, and reports to the gate. With a NULL progress it only reports. Any
 * thread or process may call.
 */
int image_progress_publish(const Config *config, const Progress *progress, Error *err);
void image_progress_read(ProgressList *ret);
