/* How an image or a model holds the gate. */
#pragma once

typedef enum Policy {
    POLICY_WAIT,
    POLICY_REQUIRE,
    POLICY_BACKGROUND,
} Policy;
#define POLICY_NAMES "wait require background"
