/*
 * Keeps dnf from upgrading the driver's packages. dnf 4 reads no drop-ins, and its versionlock is a
 * plugin that an AMI may lack, so the hold is a few words in dnf.conf's own excludepkgs.
 */
#pragma once

/* Both take the text of dnf.conf, and leave all else in it as it is. The caller frees the result.
 */
char *dnf_hold_add(const char *conf);
char *dnf_hold_remove(const char *conf);
