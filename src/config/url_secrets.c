#include "config/url_secrets.h"

const char *url_hide_secrets(struct arena *arena, const char *url)
{
    size_t scheme_len = strcspn(url, ":/?#@");
    bool has_scheme = strncmp(url + scheme_len, "://", strlen("://")) == 0;
    const char *start = has_scheme ? url + scheme_len + strlen("://") : url;
    const char *query = start + strcspn(start, "?#");
    /* A password may have a slash that nobody escaped, so the last "@" ends it. */
    const char *at = strrchr(start, '@');
    const char *host = at != NULL ? at : start;

    if (strncmp(url, "unix:", strlen("unix:")) == 0) {
        return url;
    }
    /* The "@" is either in the query, or after a password with a question mark. */
    if (host > query) {
        return arena_format(arena, "%.*s" REDACTED, (int)(start - url), url);
    }
    return arena_format(arena, "%.*s%s%.*s%.1s%s", (int)(start - url), url,
                        at != NULL ? REDACTED : "", (int)(query - host), host, query,
                        *query != '\0' ? REDACTED : "");
}
