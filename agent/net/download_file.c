#include "net/download_file.h"

#include "base/file.h"
#include "net/site.h"
#include "net/url.h"

#define STREAM_ATTEMPTS 5

typedef struct WebFile {
    Site site;
    Url url;
} WebFile;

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

static const char *web_host(void *context, size_t place)
{
    return place == 0 ? ((WebFile *)context)->url.authority : NULL;
}

static int web_send(void *context, const RangeRequest *request, Reply *reply, Error *err)
{
    int r = site_send(&((WebFile *)context)->site, &request->exchange, request->object, reply, err);
    return r < 0 || reply_has_content(reply) ? r : site_explain(request->object, &reply->http, err);
}

int download_url(const char *url, const char *path, int64_t deadline_ms, Error *err)
{
    WebFile file = {.site.route.deadline_ms = deadline_ms};
    (void)url_parse(url, &file.url);
    int r = download_file((Source){web_host, web_send, &file, .deadline_ms = deadline_ms}, url,
                          path, err);
    url_clear(&file.url);
    return r;
}
