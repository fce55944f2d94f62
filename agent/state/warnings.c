#include "state/warnings.h"

#include "base/file.h"
#include "base/log.h"
#include "state/files.h"

#define PREFIX "warning-"

void warning_publish(const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);

    AUTO_FREE char *path = xasprintf(RUN_DIRECTORY "/" PREFIX "%s", reason);
    Error ignored = {0};
    if (file_write_text(path, message, 0644, &ignored) != 0)
        log_warning("%s", message);
}

cJSON *warnings_read(void)
{
    cJSON *warnings = cJSON_CreateObject();
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    (void)file_list_directory(RUN_DIRECTORY, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        const char *reason = text_after(names.items[i], PREFIX);
        AUTO_FREE char *path = xasprintf(RUN_DIRECTORY "/%s", names.items[i]);
        AUTO_FREE char *message = reason ? file_read_text(path) : NULL;
        if (message)
            json_set_string(warnings, reason, message);
    }
    return warnings;
}
