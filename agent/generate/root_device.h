/* The name under which an AMI has its root volume. A mapping of another name adds a second disk. */
#pragma once

#include "generate/recipe.h"

/* pool.volume.device if it was given, else what the AMI's SSM path or name shows. */
const char *root_device(const Recipe *recipe);
/* ami is an SSM path or a name. An id shows nothing, and gets Amazon Linux's. */
const char *root_device_of_ami(const char *ami);
