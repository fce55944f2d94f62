#include "image/containerd/runtime_call.h"

#include "base/clock.h"

int runtime_call(GrpcClient *client, GrpcCall call, int64_t timeout_ms, void *ret_reply, Error *err)
{
    call.deadline_ms = clock_within(timeout_ms, call.deadline_ms);
    if (grpc_call(client, &call, ret_reply, err) == 0)
        return 0;
    (void)error_wrap(err, "call containerd");
    return error_fix(err, CONTAINERD_FIX);
}
