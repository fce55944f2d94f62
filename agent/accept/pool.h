/* The objects of an acceptance run: a namespace, and a pool of one node that no other pod can use.
 */
#pragma once

#include <stdio.h>

#include "accept/trial.h"

/* Names the trial, and adds to LoadOptions.overrides what it changes in the user's document. */
void trial_pool_override(Trial *trial, cJSON *overrides);
/* As a List, which the caller frees. Sets trial->resource. What is amiss goes to the recipe. */
cJSON *trial_pool_make(Trial *trial);
void trial_pool_describe(const Trial *trial, const cJSON *objects, FILE *stream);
/* By the trial's label, so nothing else can be hit. It returns once the instance is gone. */
int trial_pool_remove(const Trial *trial, Error *err);
/* The command that does the same. The caller frees it. */
char *trial_pool_removal(const Trial *trial);
