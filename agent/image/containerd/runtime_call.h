/* One call to containerd, under a time limit of its own so that a lost call is made again. */
#pragma once

#include "net/grpc_client.h"

#define CONTAINERD_FIX "see 'journalctl -u containerd'"

/* Fails as grpc_call does. The message names containerd, and the fix is CONTAINERD_FIX. */
int runtime_call(GrpcClient *client, GrpcCall call, int64_t timeout_ms, void *ret_reply,
                 Error *err);
