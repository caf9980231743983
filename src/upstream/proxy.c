#include "upstream/proxy.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/text.h"
#include "http/grpc.h"

struct slice basic_credential(struct arena *arena, struct slice userinfo)
{
    SCOPED_BUFFER(plain, SIZE_MAX, NULL);
    SCOPED_BUFFER(header, SIZE_MAX, NULL);

    grpc_message_unescape(userinfo, &plain);
    buffer_append_string(&plain, slice_contains(userinfo, ":") ? "" : ":");
    buffer_append_string(&header, "Basic ");
    base64_encode(buffer_slice(&plain), true, &header);
    return buffer_copy(&header, arena);
}

static bool block_covers(struct slice network, struct slice prefix, const char *host)
{
    char text[INET6_ADDRSTRLEN];
    uint8_t ours[16] = {0};
    uint8_t theirs[16] = {0};
    int family = strchr(host, ':') != NULL ? AF_INET6 : AF_INET;
    uint64_t bits;

    if (!slice_to_string(network, text, sizeof text) || !slice_to_u64(prefix, &bits) ||
        bits > 128 || inet_pton(family, text, theirs) != 1 || inet_pton(family, host, ours) != 1) {
        return false;
    }
    return memcmp(ours, theirs, bits / 8) == 0 &&
           (bits % 8 == 0 || (ours[bits / 8] ^ theirs[bits / 8]) >> (8 - bits % 8) == 0);
}

static bool entry_covers(struct slice entry, const struct address *address)
{
    struct slice host = slice_from_string(address->host);
    struct address with_port;
    struct slice network;
    struct slice prefix;
    struct error ignored;

    if (slice_cut(entry, '/', &network, &prefix)) {
        return block_covers(network, prefix, address->host);
    }
    slice_strip_prefix(&entry, "*");
    bool only_below = slice_strip_prefix(&entry, ".");
    if (address_parse(entry, &with_port, &ignored) == STATUS_OK) {
        if (with_port.port != address->port) {
            return false;
        }
    } else {
        slice_to_string(entry, with_port.host, sizeof with_port.host);
    }
    size_t len = strlen(with_port.host);
    if (host.len > len && host.data[host.len - len - 1] == '.') {
        return slice_is_nocase(slice_skip(host, host.len - len), with_port.host);
    }
    return !only_below && slice_is_nocase(host, with_port.host);
}

bool proxy_is_excluded(const char *list, const struct address *address)
{
    struct slice rest = slice_from_string(list);

    for (struct slice entry; slice_next_field(&rest, ',', &entry);) {
        entry = slice_trim(entry);
        if (slice_is(entry, "*") || (entry.len > 0 && entry_covers(entry, address))) {
            return true;
        }
    }
    return false;
}

static const char *variable(const char *upper, const char *lower)
{
    const char *value = getenv(upper);

    value = value != NULL && value[0] != '\0' ? value : getenv(lower);
    return value != NULL ? value : "";
}

enum status proxy_choose(const char *configured, bool secure, struct arena *arena,
                         struct client_options *options, struct error *err)
{
    const char *text = configured;
    struct url url;

    if (text[0] == '\0' && !host_is_loopback(options->address.host) &&
        !proxy_is_excluded(variable("NO_PROXY", "no_proxy"), &options->address)) {
        text = secure || options->versions == ALPN_HTTP2 ? variable("HTTPS_PROXY", "https_proxy")
                                                         : variable("HTTP_PROXY", "http_proxy");
    }
    if (text[0] == '\0' || options->address.is_unix) {
        return STATUS_OK;
    }
    if (url_parse(arena_printf(arena, "%s%s", strstr(text, "://") != NULL ? "" : "http://", text),
                  &url, err) != STATUS_OK) {
        return error_prefix(err, "the proxy's URL");
    }
    if (!slice_is_nocase(url.scheme, "http")) {
        return error_set(err, STATUS_UNSUPPORTED, "a proxy's URL must start with http://");
    }
    options->has_proxy = true;
    options->proxy = url.address;
    options->proxy_authorization =
        url.userinfo.len > 0 ? basic_credential(arena, url.userinfo) : url.userinfo;
    return STATUS_OK;
}
