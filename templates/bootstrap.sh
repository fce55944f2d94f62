#!/bin/bash
# Written by gpuboot. People add lines below errexit with sed, so this is a script and not a link.
set -o allexport
set -o errexit
exec -a bootstrap.sh /usr/bin/nodeadm "$@"
