/* A one-line bar on standard error. These do nothing unless that is a terminal. */
#pragma once

#include "state/image_progress.h"

bool progress_bar_is_shown(void);
void progress_bar_draw(const ImageProgress *progress);
void progress_bar_erase(void);
