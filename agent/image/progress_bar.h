/* A one-line bar on standard error. These do nothing unless that is a terminal. */
#pragma once

#include "state/progress.h"

bool progress_bar_is_shown(void);
void progress_bar_draw(const Progress *progress);
void progress_bar_erase(void);
