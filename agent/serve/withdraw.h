/* Takes off the Node what no longer holds once `serve` has gone for good. */
#pragma once

/* Call it with `serve` stopped. If the cluster cannot be told, it says what to do by hand. */
void withdraw_from_node(void);
