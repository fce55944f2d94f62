/* report.bundle: one bundle in S3 for each time that the node fails. */
#pragma once

#include "base/clock.h"
#include "types/config.h"
#include "types/facts.h"

/* The longest that a signal which gets the node deleted waits for it. */
#define BUNDLE_UPLOAD_LIMIT_MS (2 * MINUTE_MS)

/* Whether the config asks for one, and none has been uploaded since the node was last ready. */
bool bundle_upload_is_due(const Config *config, const Facts *facts);
/* If it is due. An upload that fails is a warning, and leaves it due. */
void bundle_upload_once(const Config *config, const Facts *facts);
/* The next failure counts as a new one. */
void bundle_upload_rearm(void);
