/* userData can change while an instance is stopped, but not all of it applies to a joined node. */
#pragma once

#include "boot/context.h"

/* Warns of taints that differ from those registered, and keeps the sharing while pods hold GPUs. */
int changes_reconcile(Boot *boot, Error *err);
