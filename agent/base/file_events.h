/* Waiting for files by inotify. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Makes the folder if need be and returns a descriptor that is readable once a file in it has been
 * created, replaced, written or removed. Open it before looking at the files.
 */
int file_events_open(const char *directory, Error *err);
/* Waits for a change of a file that is not hidden, and discards the events. Returns false at the
 * deadline. */
bool file_events_wait(int fd, int64_t deadline_ms);
/* Waits until path exists, or fails with -ETIMEDOUT. */
int file_events_await(const char *path, int64_t deadline_ms, Error *err);
