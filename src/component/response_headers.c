#include "component/response_headers.h"

#include <inttypes.h>
#include <strings.h>

void header_list_add(struct arena *arena, struct header_list *list, const char *name,
                     struct slice value)
{
    struct slice lower = arena_lower_case(arena, slice_from_string(name));

    if (lower.len > 0) {
        (void)VECTOR_APPEND(arena, list,
                            (struct http_header){.name = lower, .value = slice_trim(value)});
    }
}

static bool origin_matches(struct slice origin, const char *pattern)
{
    const char *star = strchr(pattern, '*');

    if (star == NULL) {
        return slice_is_nocase(origin, pattern);
    }
    size_t before = (size_t)(star - pattern);
    size_t after = strlen(star + 1);
    return origin.len >= before + after &&
           strncasecmp((const char *)origin.data, pattern, before) == 0 &&
           slice_is_nocase(slice_skip(origin, origin.len - after), star + 1);
}

static bool origin_allowed(const struct cors_settings *cors, struct slice origin)
{
    VECTOR_FOR_EACH (pattern, cors->allowed_origins) {
        if (origin.len > 0 && origin_matches(origin, *pattern)) {
            return true;
        }
    }
    return false;
}

static bool headers_allowed(const struct cors_settings *cors, struct slice wanted)
{
    for (struct slice name; slice_next_field(&wanted, ',', &name);) {
        name = slice_trim(name);
        bool allowed = name.len == 0 || slice_is_nocase(name, "accept") ||
                       slice_is_nocase(name, "content-type") ||
                       slice_is_nocase(name, "x-requested-with");
        VECTOR_FOR_EACH (listed, cors->allowed_headers) {
            allowed |= strcmp(*listed, "*") == 0 || slice_is_nocase(name, *listed);
        }
        if (!allowed) {
            return false;
        }
    }
    return true;
}

bool is_preflight(const struct http_port_settings *settings, const struct http_head *head)
{
    return settings->cors.allowed_origins.len > 0 && slice_is(head->method, "OPTIONS") &&
           http_header_count(head->headers, "access-control-request-method") > 0;
}

static void add_cors(const struct cors_settings *cors, const struct http_head *head, bool preflight,
                     struct arena *arena, struct header_list *list)
{
    struct slice origin = http_header_value(head->headers, "origin");
    struct slice wanted = http_header_value(head->headers, "access-control-request-headers");

    header_list_add(
        arena, list, "vary",
        preflight ? SLICE("Origin, Access-Control-Request-Method, Access-Control-Request-Headers")
                  : SLICE("Origin"));
    if (!origin_allowed(cors, origin) || (preflight && !headers_allowed(cors, wanted))) {
        return;
    }
    header_list_add(arena, list, "access-control-allow-origin", arena_copy(arena, origin));
    header_list_add(arena, list, "access-control-allow-credentials", SLICE("true"));
    if (!preflight) {
        VECTOR_FOR_EACH (name, cors->exposed_headers) {
            header_list_add(arena, list, "access-control-expose-headers", slice_from_string(*name));
        }
        return;
    }
    header_list_add(
        arena, list, "access-control-allow-methods",
        slice_is(http_header_value(head->headers, "access-control-request-method"), "GET")
            ? SLICE("GET")
            : SLICE("POST"));
    if (wanted.len > 0) {
        header_list_add(arena, list, "access-control-allow-headers", arena_copy(arena, wanted));
    }
    if (cors->max_age > 0) {
        header_list_add(arena, list, "access-control-max-age",
                        arena_printf(arena, "%" PRId64, cors->max_age));
    }
}

struct header_list response_headers(const struct http_port_settings *settings,
                                    const struct http_head *head, struct arena *arena)
{
    struct header_list list = {0};

    VECTOR_FOR_EACH (header, settings->response_headers) {
        header_list_add(arena, &list, header->name, slice_from_string(header->value));
    }
    if (settings->cors.allowed_origins.len > 0) {
        add_cors(&settings->cors, head, is_preflight(settings, head), arena, &list);
    }
    return list;
}
