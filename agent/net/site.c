#include "net/site.h"

#include "net/url.h"

#define REDIRECT_LIMIT 10

int site_send(const Site *site, const Exchange *exchange, const char *url, Reply *reply, Error *err)
{
    bool has_renewed = false;
    for (int round = 0; round <= REDIRECT_LIMIT; round++) {
        const char *next = reply->location ? reply->location : url;
        AUTO_LIST StringList headers = {0};
        if (site->login && url_same_origin(site->home, next))
            list_add(&headers, site->login);
        Exchange scout = {exchange->handle, .stop = exchange->stop, .is_head = true};
        bool scouts = site->signs_range && url_same_origin(site->home, next);
        int r =
            transport_send(&site->route, scouts ? &scout : exchange, next, &headers, reply, err);
        if (scouts && r == 0 && reply_has_content(reply))
            r = transport_send(&site->route, exchange, next, &headers, reply, err);
        bool may_renew =
            reply->location && !has_renewed && !http_status_is_transient(reply->http.status);
        if (r < 0 || reply_has_content(reply) || (!reply->redirect && !may_renew))
            return r;
        has_renewed |= !reply->redirect;
        text_replace(&reply->location, reply->redirect);
    }
    return http_error(err, CURLE_TOO_MANY_REDIRECTS, NULL, url);
}

int site_explain(const char *url, const HttpResponse *response, Error *err)
{
    long status = response->status;
    AUTO_FREE char *shown = url_loggable(url);
    int code = http_status_is_transient(status) ? -ECONNRESET : status == 404 ? -ENOENT : -EIO;
    (void)error_set(err, status == 416 ? -ERANGE : code, "%s answers HTTP %ld", shown, status);
    err->asked_pause_ms = (int)http_retry_after_ms(http_header(response, "Retry-After"));
    return error_code(err);
}
