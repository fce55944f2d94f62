#include "nvidia/artifact.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <strings.h>

#include "aws/s3.h"
#include "base/codec.h"
#include "base/file.h"
#include "base/process.h"
#include "net/download_file.h"
#include "net/url.h"

static int copy_local(const char *source, const char *path, int64_t deadline_ms, Error *err)
{
    if (!file_exists(source)) {
        (void)error_set(err, -ENOENT, "there is no file %s", source);
        return error_fix(err, "put it on the image, or fetch it in a script");
    }
    if (process_run_argv(ARGV("cp", "--reflink=auto", "--", source, path), deadline_ms, err) < 0)
        return error_fix(err, "name a readable file, and check that the root volume has room");
    return 0;
}

static int hash_file(const char *path, char ret[SHA256_HEX_SIZE], Error *err)
{
    enum {
        CHUNK_SIZE = 1 << 20
    };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE);
    uint8_t digest[SHA256_SIZE];
    ssize_t size = -1;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    while (fd >= 0 && (size = read(fd, chunk, CHUNK_SIZE)) > 0)
        EVP_DigestUpdate(context, chunk, (size_t)size);
    int r = size < 0 ? error_errno(err, -errno, "read %s", path) : 0;
    EVP_DigestFinal_ex(context, digest, NULL);
    EVP_MD_CTX_free(context);
    hex_encode(digest, sizeof(digest), ret);
    return r;
}

static int fetch(const GpuJob *job, const char *url, const char *path, Error *err)
{
    const char *local = *url == '/' ? url : text_after(url, "file://");
    const char *region = job->facts->region ? job->facts->region : "us-east-1";
    if (local)
        return copy_local(local, path, job->deadline_ms, err);
    if (text_after(url, "s3://"))
        return s3_download(url, region, path, job->deadline_ms, err);
    if (download_url(url, path, job->deadline_ms, err) < 0)
        return error_default_fix(err, "check the URL, or name a mirror that the node can reach");
    return 0;
}

int artifact_fetch(const GpuJob *job, const char *url, const char *sha256, const char *path,
                   Error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    char actual[SHA256_HEX_SIZE];
    if (file_make_directory(folder, err) < 0 || fetch(job, url, path, err) < 0 ||
        (sha256 && hash_file(path, actual, err) < 0))
        return error_code(err);
    if (!sha256 || strcasecmp(actual, sha256) == 0)
        return 0;

    AUTO_FREE char *name = url_loggable(url);
    (void)unlink(path);
    (void)error_set(err, -EBADMSG, "%s has the SHA-256 checksum %s, not %s", name, actual, sha256);
    return error_fix(err, "correct sha256 if you trust this file, or else the URL");
}
