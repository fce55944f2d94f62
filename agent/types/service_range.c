#include "types/service_range.h"

#include <arpa/inet.h>

#include "base/text.h"

bool service_range_holds(const char *cidr, const char *address)
{
    const char *slash = cidr && address ? strchr(cidr, '/') : NULL;
    if (!slash)
        return false;
    AUTO_FREE char *start = xstrndup(cidr, (size_t)(slash - cidr));
    int family = strchr(start, ':') ? AF_INET6 : AF_INET;
    uint8_t range[sizeof(struct in6_addr)] = {0}, own[sizeof(range)] = {0};
    int64_t length = 0;
    if (!text_to_int(slash + 1, &length) || length < 0 ||
        length > (family == AF_INET6 ? 128 : 32) || inet_pton(family, start, range) != 1 ||
        inet_pton(family, address, own) != 1)
        return false;
    for (int bit = 0; bit < length; bit++) {
        if ((range[bit / 8] ^ own[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return true;
}
