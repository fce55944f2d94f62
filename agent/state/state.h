/*
 * Small records that outlive a process. Each belongs to one instance, and reads as
 * absent on any other, so that a baked image carries no identity.
 */
#pragma once

#include "format/json.h"

/* The record saved under name for this instance, or NULL. The caller frees it. */
cJSON *state_load(const char *name, const char *instance_id);
/* Returns 1 if the record changed. */
int state_save(const char *name, const char *instance_id, const cJSON *record, Error *err);

/* Records with no content, such as "this instance has joined". */
bool state_is_marked(const char *name, const char *instance_id);
int state_mark(const char *name, const char *instance_id, Error *err);

/* Marked once the kubelet has been started: a failed GPU check holds back only the first join. */
#define STATE_JOINED "joined"
#define STATE_GPUS_PASSED "gpus-passed"
/* Marked once another device plugin has taken the GPUs over. */
#define STATE_YIELDED "yielded"

/* The record's file is there, but cannot be read. Its caller may find the same on the machine. */
bool state_is_damaged(const char *name);
