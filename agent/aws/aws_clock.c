#include "aws/aws_clock.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "state/files.h"

/* When the machine booted, by AWS's clock. That stays true if the machine's is set later. */
#define TOLERANCE_SECONDS 120

time_t aws_clock_now(void)
{
    AUTO_FREE char *text = file_read_text(AWS_BOOT_TIME_PATH);
    int64_t boot_time = 0;
    return text && text_to_int(text, &boot_time) ? boot_time + clock_now_ms() / 1000 : time(NULL);
}

void aws_clock_correct(const char *date)
{
    time_t theirs = date ? curl_getdate(date, NULL) : -1;
    if (theirs < 0 || llabs(theirs - aws_clock_now()) < TOLERANCE_SECONDS)
        return;
    AUTO_FREE char *text = xasprintf("%lld", (long long)(theirs - clock_now_ms() / 1000));
    Error ignored = {0};
    log_warning("this machine's clock is %lld s off AWS's, so gpuboot signs with theirs",
                (long long)(time(NULL) - theirs));
    (void)file_write_text(AWS_BOOT_TIME_PATH, text, 0644, &ignored);
}

bool aws_clock_has_jumped(time_t since)
{
    return llabs(aws_clock_now() - since) >= TOLERANCE_SECONDS;
}
