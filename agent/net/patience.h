/* Retries for the small requests round a download, as the downloader has them for its ranges. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/retry.h"

#define REQUEST_TIMEOUT_MS (30 * SECOND_MS)

/* max_attempts is 0 for a minute's worth. */
Retry patience_new(int64_t deadline_ms, int max_attempts);
/* After a failure: pauses, or returns false if another try is not worth it. stop may be NULL. */
bool patience_wait(Retry *retry, const Error *failure, const atomic_bool *stop);
