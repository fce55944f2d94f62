/* What AWS has said lately, so that a boot which fails and starts over does not ask again. */
#pragma once

#include "format/json.h"

/* The answer to this very question, or NULL if there is no fresh one. The caller frees it. */
cJSON *aws_answer_find(const char *action, const char *question);
/* Replaces the action's last answer. A failure to save only costs another call. */
void aws_answer_keep(const char *action, const char *question, const cJSON *answer);
