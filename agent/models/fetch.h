/* One attempt to bring a model to its path, where it appears whole or not at all. */
#pragma once

#include "net/transfer.h"
#include "types/config.h"

/* What the models of one process share. */
typedef struct FetchSetting {
    const Config *config; /* NULL for a fetch by hand */
    const char *region;
    Downloader *downloader;
    int connection_count;
} FetchSetting;

typedef struct FetchMeter {
    _Atomic int64_t done_bytes;
    _Atomic int64_t total_bytes;
} FetchMeter;

/*
 * Takes up what an earlier attempt has finished. Fails with -ESTALE if the model changes meanwhile,
 * and with -EINVAL if its listing or its path will never do.
 */
int fetch_model(const FetchSetting *setting, const ModelConfig *model, const char *path,
                int64_t deadline_ms, FetchMeter *meter, Error *err);
