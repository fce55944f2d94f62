/* Slows a boot's downloads while the kubelet pulls what the node needs in order to become Ready. */
#pragma once

#include "image/containerd/store.h"
#include "net/download.h"
#include "types/config.h"

typedef struct Courtesy {
    Downloader *downloader;
    const char *socket_path; /* containerd's */
    const Config *config;
    Store store;
    bool yielding;
} Courtesy;

/* Call it a few times a second. */
void courtesy_tend(Courtesy *courtesy);
void courtesy_clear(Courtesy *courtesy);
