/* A taint of the Node. The document, the records and the kubelet's flag write key=value:Effect. */
#pragma once

#include "format/json.h"

/* None is NULL. The value may be empty. */
typedef struct Taint {
    char *key;
    char *value;
    char *effect;
} Taint;

/* Splits key[=value][:Effect], and judges nothing. */
void taint_parse(const char *text, Taint *ret);
/* The caller frees it. */
char *taint_format(const Taint *taint);
/* Whether taint would replace the one that taint_format has made text of. It allocates nothing. */
bool taint_replaces(const Taint *taint, const char *text);
void taint_clear(Taint *taint);
#define AUTO_TAINT AUTO(taint_clear)

/* Zeroed is empty. */
typedef struct TaintList {
    Taint *items;
    size_t count;
} TaintList;

/* Appends the members that are text, or Kubernetes' {key, value, effect}. Takes NULL. */
void taints_from_json(const cJSON *array, TaintList *ret);
/* The one that taint would replace, since a Node has one for each key and effect; or NULL. */
const Taint *taints_find(const TaintList *taints, const Taint *taint);
/* With the same value too. */
bool taints_contain(const TaintList *taints, const Taint *taint);
/* Appends a copy, unless the list has one of that key and effect. */
void taints_add(TaintList *taints, const Taint *taint);
/* As --register-with-taints takes them. The caller frees it. */
char *taints_format(const TaintList *taints);
void taints_clear(TaintList *taints);
#define AUTO_TAINTS AUTO(taints_clear)
