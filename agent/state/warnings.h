/* Warnings that the cluster should hear of. `serve` records each as an event. */
#pragma once

#include "types/diagnostics.h"

/*
 * reason is one word, as an Event takes it, and the text is "cause; fix". Also logs it. From a
 * step's thread it holds until that step passes without repeating it, and else for this boot.
 */
void warning_publish(const char *reason, const char *format, ...) PRINTF_LIKE(2, 3);
/* For something that has happened, which no later run undoes. It holds for this boot. */
void warning_record(const char *reason, const char *format, ...) PRINTF_LIKE(2, 3);

/* The scheduler calls these round a step, in the step's thread. */
void warnings_begin_step(const char *step);
void warnings_end_step(bool passed);

/* Adds each with its reason as the code. */
void warnings_read(Diagnostics *ret);
