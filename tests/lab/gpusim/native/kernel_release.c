/* Preloaded, it makes the running kernel seem to be the one that RELEASE names. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifndef RELEASE
#define RELEASE "unset"
#endif

int uname(struct utsname *name)
{
    int result = (int)syscall(SYS_uname, name);
    snprintf(name->release, sizeof name->release, "%s", RELEASE);
    return result;
}
