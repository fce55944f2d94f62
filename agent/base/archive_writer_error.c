/*
 * libarchive words this error in the object that lists every format, which would link libxml2 and
 * Nettle for the sake of writing a tar file. The linker puts this in its place.
 */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

void __wrap___archive_write_entry_filetype_unsupported(struct archive *writer,
                                                       struct archive_entry *entry,
                                                       const char *format);
void __wrap___archive_write_entry_filetype_unsupported(struct archive *writer,
                                                       struct archive_entry *entry,
                                                       const char *format)
{
    archive_set_error(writer, EINVAL, "%s cannot hold %s", format, archive_entry_pathname(entry));
}
