/* A model as the document or the command line names it. */
#pragma once

#include "format/json.h"
#include "types/policy.h"

#define MODEL_DEFAULT_TIMEOUT "30m"
#define MODEL_DEFAULT_DIRECTORY "/var/lib/gpuboot-models"

typedef struct ModelSource {
    bool is_hub;
    char *place; /* the bucket, or the repository as ORG/NAME */
    char *part;  /* the prefix, which is "" or ends in '/'; or the revision */
} ModelSource;

/* Fails with -EINVAL. */
int model_source_parse(const char *text, ModelSource *ret, Error *err);
/* One spelling for each source. The caller frees it. */
char *model_source_format(const ModelSource *source);
void model_source_clear(ModelSource *source);
#define AUTO_MODEL_SOURCE AUTO(model_source_clear)
bool bucket_name_is_valid(const char *name);

typedef struct ModelConfig {
    const char *name;
    const char *source; /* as model_source_format has it */
    StringList include;
    StringList exclude;
    Policy policy;
    int64_t timeout_ms;
    char *mount_path;       /* NULL for none */
    const char *token_from; /* or NULL */
} ModelConfig;

/* The view of an entry of spec.models, into which it points. */
ModelConfig model_config_open(const cJSON *entry);
void model_config_clear(ModelConfig *model);

/* A digest of the source and the globs. A model that gets another is fetched anew. */
typedef struct ModelKey {
    char text[13];
} ModelKey;

ModelKey model_key(const ModelConfig *model);
/* "NAME-KEY". The caller frees it. */
char *model_id(const ModelConfig *model);
