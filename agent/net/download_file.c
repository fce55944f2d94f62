#include "net/download_file.h"

#include "base/file.h"
#include "net/url.h"

#define REDIRECT_LIMIT 10
#define STREAM_ATTEMPTS 5

typedef struct Site {
    Route route;
    Url url;
} Site;

static int write_object(const Source *source, const char *object, int fd, const char *path,
                        Error *err)
{
    Transfer transfer = {downloader_new(), .source = *source};
    Channel blocks = {0};
    Download *download = download_start(&transfer, object, DOWNLOAD_UNKNOWN_SIZE, &blocks);
    int written = 0;
    for (Block *block; (block = channel_take(&blocks));) {
        if (written == 0 && (written = file_write_all(fd, block->data, block->size)) < 0)
            transfer_stop(&transfer);
        download_release(download, block);
    }
    int r = download_finish(download, err);
    downloader_free(transfer.downloader);
    if (written == 0)
        return r;
    (void)error_errno(err, written, "write %s", path);
    return error_fix(err, "check that the disk has room");
}

static int try_download(const Source *source, const char *object, const char *path, Error *err)
{
    AUTO_FREE char *temporary = NULL;
    AUTO_CLOSE int fd = file_open_temporary(path, 0644, &temporary, err);
    if (fd < 0)
        return fd;
    if (write_object(source, object, fd, path, err) == 0)
        return file_commit(temporary, path, err) < 0 ? error_code(err) : 0;
    (void)unlink(temporary);
    return error_code(err);
}

int download_file(Source source, const char *object, const char *path, Error *err)
{
    source.may_change = true;
    int r = try_download(&source, object, path, err);
    /* An empty file has no range, and servers behind one name may each have their own ETag. */
    source.wants_stream = true;
    for (int i = 0; i < STREAM_ATTEMPTS && (r == -ERANGE || r == -ESTALE); i++)
        r = try_download(&source, object, path, err);
    if (r == -ERANGE || r == -ESTALE)
        return error_fix(err, "check the server, and any proxy or cache in front of it");
    return r;
}

static const char *site_host(void *context, size_t place)
{
    return place == 0 ? ((Site *)context)->url.authority : NULL;
}

static int explain_status(const char *url, const HttpResponse *response, Error *err)
{
    long status = response->status;
    AUTO_FREE char *shown = url_loggable(url);
    int code = http_status_is_transient(status) ? -ECONNRESET : status == 404 ? -ENOENT : -EIO;
    (void)error_set(err, status == 416 ? -ERANGE : code, "%s answers HTTP %ld", shown, status);
    err->asked_pause_ms = (int)http_retry_after_ms(http_header(response, "Retry-After"));
    return error_code(err);
}

static int site_send(void *context, const RangeRequest *request, Reply *reply, Error *err)
{
    const Site *site = context;
    bool may_have_expired = reply->location != NULL;
    for (int round = 0; round <= REDIRECT_LIMIT; round++) {
        int r =
            transport_send(&site->route, &request->exchange,
                           reply->location ? reply->location : request->object, NULL, reply, err);
        long status = reply->http.status;
        if (r < 0 || status == 200 || status == 206)
            return r;
        if (!reply->redirect && (!may_have_expired || http_status_is_transient(status)))
            return explain_status(request->object, &reply->http, err);
        may_have_expired &= reply->redirect != NULL;
        text_replace(&reply->location, reply->redirect);
    }
    return http_error(err, CURLE_TOO_MANY_REDIRECTS, NULL, request->object);
}

int download_url(const char *url, const char *path, int64_t deadline_ms, Error *err)
{
    Site site = {.route.deadline_ms = deadline_ms};
    (void)url_parse(url, &site.url);
    int r = download_file((Source){site_host, site_send, &site, .deadline_ms = deadline_ms}, url,
                          path, err);
    url_clear(&site.url);
    return r;
}
