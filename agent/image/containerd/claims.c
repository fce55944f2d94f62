#include "image/containerd/claims.h"

#include <fcntl.h>

#include "base/text.h"

/* Each layer has a slot, and a claim locks the byte in it that stands for its image's size. */
#define SLOT_SIZE 64
#define SLOT_DIGITS 13
#define NETWORK_SLOT "sha256:0"
/* In powers of two: more than 4 to 8 times the size, and 128 MiB at least. */
#define FAR_LARGER 3
#define SMALL_MAGNITUDE 27

int claims_open(const char *snapshotter_directory)
{
    return open(snapshotter_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static struct flock bytes_of(const char *chain_id, short type, int first, int count)
{
    AUTO_FREE char *digits = xstrndup(text_after(chain_id, "sha256:"), SLOT_DIGITS);
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = strtoll(digits, NULL, 16) * SLOT_SIZE + first,
                          .l_len = count};
}

static int magnitude(int64_t size)
{
    return 63 - __builtin_clzll((uint64_t)size | 1);
}

bool claim_is_worth_waiting_for(int claims, const char *chain_id, int64_t image_size)
{
    int too_large = magnitude(image_size) + FAR_LARGER;
    too_large = too_large < SMALL_MAGNITUDE ? SMALL_MAGNITUDE : too_large;
    struct flock lock =
        bytes_of(chain_id, F_WRLCK, 0, too_large < SLOT_SIZE ? too_large : SLOT_SIZE);
    return fcntl(claims, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* A directory takes only shared locks. If two pulls step back at once, each then tries anew. */
bool claim_take(int claims, const char *chain_id, int64_t image_size)
{
    struct flock lock = bytes_of(chain_id, F_RDLCK, magnitude(image_size), 1);
    if (claim_is_worth_waiting_for(claims, chain_id, image_size))
        return false;
    (void)fcntl(claims, F_OFD_SETLK, &lock);
    if (!claim_is_worth_waiting_for(claims, chain_id, image_size))
        return true;
    claim_release(claims, chain_id);
    return false;
}

void claim_release(int claims, const char *chain_id)
{
    struct flock lock = bytes_of(chain_id, F_UNLCK, 0, SLOT_SIZE);
    (void)fcntl(claims, F_OFD_SETLK, &lock);
}

void claim_network(int claims, bool is_needed)
{
    struct flock lock = bytes_of(NETWORK_SLOT, is_needed ? F_RDLCK : F_UNLCK, 0, 1);
    (void)fcntl(claims, F_OFD_SETLK, &lock);
}

bool claim_network_is_held(const char *snapshotter_directory)
{
    AUTO_CLOSE int claims = claims_open(snapshotter_directory);
    return claims >= 0 && claim_is_worth_waiting_for(claims, NETWORK_SLOT, 0);
}
