/*
 * Small records that outlive a process. Each belongs to one instance, and reads as
 * absent on any other, so that a baked image carries no identity.
 */
#pragma once

#include "format/json.h"
#include "state/files.h"

#define STATE_RECORD_ID(id, name) STATE_##id,
typedef enum StateRecord {
    STATE_RECORDS(STATE_RECORD_ID)
} StateRecord;

const char *state_path(StateRecord name);

/* The record saved under name for this instance, or NULL. The caller frees it. */
cJSON *state_load(StateRecord name, const char *instance_id);
/* Returns 1 if the record changed. */
int state_save(StateRecord name, const char *instance_id, const cJSON *record, Error *err);

/* Records with no content, such as "this instance has joined". */
bool state_is_marked(StateRecord name, const char *instance_id);
int state_mark(StateRecord name, const char *instance_id, Error *err);

/* The record's file is there, but cannot be read. Its caller may find the same on the machine. */
bool state_is_damaged(StateRecord name);
