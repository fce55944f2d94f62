/* Results of gpuboot's own puller that its parts share. */
#pragma once

typedef enum PullResult {
    /*
     * Only containerd can do this exactly, and the error's message says why. It goes up the calls
     * as an error's code, and lies below every errno, so that no system call can give it.
     */
    PULL_USE_CRI = -4096,
} PullResult;

#define DAMAGE_FIX "push the image again, or clear the mirror or proxy that holds a damaged copy"
