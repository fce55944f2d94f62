"""Waiting for a condition."""
import os
import time

# Generous, since a busy machine must not fail a test.
TIMEOUT_S = int(os.environ.get("GPUBOOT_LAB_TIMEOUT_S", 120))


def wait_until(condition, what="the condition", timeout=TIMEOUT_S, interval=0.1):
    """Gives condition()'s first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return result
