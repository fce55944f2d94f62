/* The verdict as `status` and `doctor` read it. It needs no root. */
#pragma once

#include "state/timeline.h"
#include "types/verdict.h"

/* What `serve` says; if it is not running, that is the verdict. */
void view_read_verdict(Verdict *ret);
void view_explain_stop(Error *ret);
/* The `state` of `status`. */
BootState view_state(const Verdict *verdict, const Timeline *timeline);
