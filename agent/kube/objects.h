/* Reading a Kubernetes object. Each gives NULL for what the object lacks. No I/O. */
#pragma once

#include "format/json.h"

const char *kube_label(const cJSON *object, const char *key);
const char *kube_annotation(const cJSON *object, const char *key);
const cJSON *kube_condition(const cJSON *object, const char *type);
/* Whether it has that condition with the status True. */
bool kube_is(const cJSON *object, const char *type);
/* A quantity that is a count, or 0 for NULL. The API server writes 1000 as "1k". */
int64_t kube_count(const char *quantity);
