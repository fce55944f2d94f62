/* Takes the GPUs off offer, so that they can be shared anew, but only while no pod holds one. */
#pragma once

#include "base/error.h"

/*
 * After a success they stay withdrawn until the gpus step publishes them. After a failure all is as
 * it was: -EBUSY names who has them, and -EAGAIN means that the kubelet cannot tell yet.
 * kubelet_root is its --root-dir, or NULL.
 */
int idle_gpus_withdraw(const char *kubelet_root, Error *err);
