#include "cli/destination.h"

#include "component/signal.h"
#include "upstream/grpc_endpoint.h"

static const struct scheme {
    const char *prefix;
    bool grpc, tls;
    const char *port; /* For a URL that has none. */
} schemes[] = {
    {.prefix = "grpc://", .grpc = true, .port = GRPC_PORT},
    {.prefix = "grpcs://", .grpc = true, .tls = true, .port = GRPCS_PORT},
    {.prefix = "http://", .port = "80"},
    {.prefix = "https://", .tls = true, .port = "443"},
};

bool backend_from_name(struct slice name, enum backend *backend)
{
    for (enum backend each = 0; backend_names[each] != NULL; each++) {
        if (slice_is(name, backend_names[each])) {
            *backend = each;
            return true;
        }
    }
    return false;
}

/* Takes "BACKEND" or "BACKEND=" off the front. */
static enum backend take_backend(struct slice *text)
{
    enum backend backend = BACKEND_GENERIC;

    if (backend_from_name(slice_before(*text, '='), &backend)) {
        *text = slice_after(*text, '=');
    }
    return backend;
}

static const struct scheme *take_scheme(struct slice *text)
{
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        size_t len = strlen(schemes[i].prefix);

        if (slice_is_nocase(slice_head(*text, len), schemes[i].prefix)) {
            *text = slice_skip(*text, len);
            return &schemes[i];
        }
    }
    return NULL;
}

static const char *with_port(struct arena *arena, struct slice address, const char *port)
{
    if (slice_contains(address, ":") && !slice_ends_with(address, "]")) {
        return arena_string(arena, address);
    }
    return arena_format(arena, SLICE_FMT ":%s", SLICE_ARG(address), port);
}

enum status destination_parse(const char *text, struct arena *arena,
                              struct destination *destination, struct error *err)
{
    struct slice rest = slice_from_string(text);
    enum backend backend = take_backend(&rest);
    const struct scheme *scheme = take_scheme(&rest);

    if (scheme == NULL && backend == BACKEND_DEVFILER && !slice_contains(rest, "://")) {
        scheme = &schemes[0];
        rest = rest.len > 0 ? rest : SLICE("localhost");
    }
    if (scheme == NULL) {
        return error_set(err, STATUS_INVALID,
                         "--to takes devfiler[=HOST:PORT], pyroscope=URL, pyroscope-push=URL, "
                         "parca=URL or URL, where "
                         "a URL starts with grpc://, grpcs://, http:// or https://");
    }
    slice_strip_suffix(&rest, "/");
    if (rest.len == 0 || rest.data[0] == '/') {
        return error_set(err, STATUS_INVALID, "--to: the URL has no host");
    }
    if (backend == BACKEND_PYROSCOPE_PUSH && scheme->grpc) {
        return error_set(err, STATUS_INVALID,
                         "--to: pyroscope-push takes an http:// or https:// URL");
    }
    /* Users know a gRPC-only backend by the http:// address of its web page, so that works too. */
    bool grpc = scheme->grpc || preset_of(backend)->grpc_only;

    if (grpc && !scheme->grpc) {
        slice_strip_suffix(&rest, signals[SIGNAL_PROFILES].http_path);
    }
    if (grpc && !slice_starts_with(rest, "unix:") &&
        (slice_contains(rest, "/") || slice_contains(rest, "@"))) {
        return scheme->grpc
                   ? error_set(err, STATUS_INVALID, "--to: a gRPC URL has only a host and a port")
                   : error_set(
                         err, STATUS_INVALID,
                         "--to: %s takes profiles only by gRPC, so write %s=grpc%s://HOST:PORT",
                         backend_names[backend], backend_names[backend], scheme->tls ? "s" : "");
    }

    *destination = (struct destination){.backend = backend, .grpc = grpc, .tls = scheme->tls};
    if (grpc) {
        destination->endpoint =
            with_port(arena, rest, backend == BACKEND_DEVFILER ? DEVFILER_PORT : scheme->port);
    } else {
        destination->endpoint =
            arena_format(arena, "%s" SLICE_FMT, scheme->prefix, SLICE_ARG(rest));
        destination->whole_url = slice_contains(rest, backend == BACKEND_PYROSCOPE_PUSH
                                                          ? PYROSCOPE_PUSH_PATH
                                                          : signals[SIGNAL_PROFILES].http_path);
    }
    return arena_check(arena, err);
}
