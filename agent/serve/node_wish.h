/* What the Node should have in a situation. It does no I/O. */
#pragma once

#include "kube/node_patch.h"
#include "offer/plugins.h"
#include "serve/situation.h"

/* shown is the timeline for people. */
NodeWish node_wish_make(const Situation *situation, const Verdict *verdict, const Plugins *plugins,
                        const Timeline *shown, const Diagnostics *warnings);
