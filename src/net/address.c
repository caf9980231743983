#include "net/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <sys/un.h>

enum status address_from_path(struct slice path, struct address *address, struct error *err)
{
    const size_t room = sizeof((struct sockaddr_un){0}.sun_path);

    *address = (struct address){.is_unix = true};
    if (path.len == 0 || memchr(path.data, '\0', path.len) != NULL) {
        return error_set(err, STATUS_INVALID, "a Unix socket needs a path");
    }
    if (!slice_to_string(path, address->host, room)) {
        return error_set(err, STATUS_INVALID, "a Unix socket's path may have at most %zu bytes",
                         room - 1);
    }
    return STATUS_OK;
}

static bool is_name(struct slice host)
{
    for (size_t i = 0; i < host.len; i++) {
        uint8_t byte = host.data[i];

        if (!isalnum(byte) && byte != '-' && byte != '.' && byte != '_') {
            return false;
        }
    }
    return true;
}

static bool is_ipv6(struct slice host)
{
    struct slice number = slice_before(host, '%');
    char text[INET6_ADDRSTRLEN];
    struct in6_addr parsed;

    return is_name(slice_after(host, '%')) && slice_to_string(number, text, sizeof text) &&
           strlen(text) == number.len && inet_pton(AF_INET6, text, &parsed) == 1;
}

/* HOST or [IPV6], with or without :PORT. */
static enum status parse_authority(struct slice text, struct address *address, bool *has_port,
                                   struct error *err)
{
    struct slice host = text;
    struct slice port = {0};
    uint64_t number = 0;

    *address = (struct address){0};
    *has_port = !slice_ends_with(text, "]") && slice_cut_last(text, ':', &host, &port);

    bool bracketed = slice_strip_prefix(&host, "[");

    if (!bracketed && (is_ipv6(text) || is_ipv6(host))) {
        return error_set(err, STATUS_INVALID, "an IPv6 address needs brackets, as in [::1]:4317");
    }
    /* Text with one of these characters is not quoted, since it may hold a password or a token. */
    if (slice_contains(text, "@") || slice_contains(text, "?") || slice_contains(text, "#") ||
        slice_contains(text, "=")) {
        return error_set(err, STATUS_INVALID,
                         "expected HOST:PORT, with no user, query or fragment");
    }
    if (bracketed ? !slice_strip_suffix(&host, "]") || !is_ipv6(host) : !is_name(host)) {
        return error_set(err, STATUS_INVALID, "\"" SLICE_FMT "\" is not a host name or address",
                         SLICE_ARG(host));
    }
    if (!slice_to_string(host, address->host, sizeof address->host)) {
        return error_set(err, STATUS_INVALID, "a host name may have at most %d bytes",
                         ADDRESS_HOST_SIZE - 1);
    }
    if (*has_port && (!slice_to_u64(port, &number) || number > UINT16_MAX)) {
        return error_set(err, STATUS_INVALID, "the port is not a number from 0 to 65535");
    }
    address->port = (uint16_t)number;
    return STATUS_OK;
}

enum status address_parse(struct slice text, struct address *address, struct error *err)
{
    bool has_port;

    if (slice_strip_prefix(&text, "unix://") || slice_strip_prefix(&text, "unix:")) {
        return address_from_path(text, address, err);
    }
    if (slice_contains(text, "/")) {
        return error_set(err, STATUS_INVALID, "expected HOST:PORT, with no scheme or path");
    }
    if (parse_authority(text, address, &has_port, err) != STATUS_OK) {
        return err->status;
    }
    if (!has_port) {
        return error_set(err, STATUS_INVALID, "missing port in address \"" SLICE_FMT "\"",
                         SLICE_ARG(text));
    }
    return STATUS_OK;
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    if (address->is_unix) {
        snprintf(text, ADDRESS_TEXT_SIZE, "unix:%s", address->host);
    } else if (strchr(address->host, ':') != NULL) {
        snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%u", address->host, address->port);
    } else {
        snprintf(text, ADDRESS_TEXT_SIZE, "%s:%u", address->host, address->port);
    }
    return text;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->is_unix == b->is_unix && a->port == b->port &&
           (a->is_unix ? strcmp(a->host, b->host) : strcasecmp(a->host, b->host)) == 0;
}

/* Takes what comes before the first of `stops` off `rest`. */
static struct slice take_until(struct slice *rest, const char *stops)
{
    size_t len = 0;

    while (len < rest->len && strchr(stops, rest->data[len]) == NULL) {
        len++;
    }
    struct slice taken = slice_head(*rest, len);

    *rest = slice_skip(*rest, len);
    return taken;
}

enum status url_parse(struct slice text, struct url *url, struct error *err)
{
    bool has_port;

    *url = (struct url){0};
    for (size_t i = 0; i < text.len; i++) {
        if (!isgraph(text.data[i])) {
            return error_set(err, STATUS_INVALID, "byte %zu of the URL must be written as %%%02X",
                             i + 1, text.data[i]);
        }
    }
    url->scheme = take_until(&text, ":/?#");
    if (url->scheme.len == 0 || !slice_strip_prefix(&text, "://")) {
        return error_set(err, STATUS_INVALID, "the URL needs a scheme, such as http://");
    }
    struct slice before_path = take_until(&text, "/?#");

    if (!slice_cut_last(before_path, '@', &url->userinfo, &url->authority)) {
        url->userinfo = (struct slice){0};
        url->authority = before_path;
    }
    url->path = take_until(&text, "?#");
    url->query = take_until(&text, "#");
    if (parse_authority(url->authority, &url->address, &has_port, err) != STATUS_OK) {
        return err->status;
    }
    if (url->address.host[0] == '\0') {
        return error_set(err, STATUS_INVALID, "the URL has no host");
    }
    if (!has_port && slice_is_nocase(url->scheme, "http")) {
        url->address.port = 80;
    } else if (!has_port && slice_is_nocase(url->scheme, "https")) {
        url->address.port = 443;
    }
    return STATUS_OK;
}

bool host_is_loopback(const char *host)
{
    struct in_addr v4;

    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127);
}
