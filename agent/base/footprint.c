#include "base/footprint.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define LARGE_ALLOCATION (128 << 10)

void footprint_prepare(void)
{
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
    mallopt(M_ARENA_MAX, 1);
}

/* Only whole pages of a segment that cannot be written, which are the same as in its file. */
static int unmap_code(struct dl_phdr_info *object, size_t size, void *context)
{
    uintptr_t page = (uintptr_t)getpagesize();
    (void)size, (void)context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t first = roundup(start, page), end = (start + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            (void)madvise((void *)first, end - first, MADV_DONTNEED);
    }
    return 0;
}

void footprint_shrink(void)
{
    malloc_trim(0);
    dl_iterate_phdr(unmap_code, NULL);
}
