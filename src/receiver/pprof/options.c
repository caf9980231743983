#include "receiver/pprof/options.h"

#include <limits.h>
#include <unistd.h>

#include "base/utf8.h"
#include "profile/semconv.h"
#include "receiver/pprof/pages.h"

enum { MAX_URL = 1024 };

static int64_t first_set(int64_t own, int64_t shared, int64_t otherwise)
{
    if (own != 0) {
        return own;
    }
    return shared != 0 ? shared : otherwise;
}

static struct upstream_settings client_of(const struct target_settings *target,
                                          struct upstream_settings shared)
{
    const struct upstream_settings *own = &target->scrape.client;

    return (struct upstream_settings){
        .tls = target->has_tls ? own->tls : shared.tls,
        .headers = own->headers.len > 0 ? own->headers : shared.headers,
        .auth = own->auth.authenticator[0] != '\0' ? own->auth : shared.auth,
        .proxy_url = own->proxy_url[0] != '\0' ? own->proxy_url : shared.proxy_url};
}

static void set_attributes(struct key_values *list, struct config_pairs pairs, struct arena *arena)
{
    VECTOR_FOR_EACH (pair, pairs) {
        key_values_set(arena, list, slice_from_string(pair->name),
                       value_string(slice_from_string(pair->value)));
    }
}

/* Whether the host names this machine as a whole, and not one of its many loopback addresses. */
static bool means_this_host(const char *host)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"};

    return SLICE_ANY(slice_from_string(host), slice_is_nocase, names);
}

/* Every host has a localhost:6060, so the id has the host's own name instead. Services behind one
 * address differ in their paths. */
static struct slice instance_id(const struct url *url, struct slice prefix, struct arena *arena)
{
    char own[HOST_NAME_MAX + 1] = "";
    const char *host = url->address.host;
    struct slice name = url->authority;

    if (gethostname(own, sizeof own - 1) == 0 && utf8_valid(slice_from_string(own))) {
        if (means_this_host(host)) {
            name = arena_printf(arena, "%s:%u", own, url->address.port);
        } else if (host_is_loopback(host)) {
            name = arena_printf(arena, "%s/" SLICE_FMT, own, SLICE_ARG(url->authority));
        }
    }
    return arena_printf(arena, SLICE_FMT SLICE_FMT, SLICE_ARG(name), SLICE_ARG(prefix));
}

static struct slice label_of(const struct url *url, struct arena *arena)
{
    return arena_printf(arena, SLICE_FMT "://" SLICE_FMT SLICE_FMT, SLICE_ARG(url->scheme),
                        SLICE_ARG(url->authority), SLICE_ARG(url->path));
}

/* Go records one CPU profile at a time, and needs a moment to finish it. */
static int64_t cpu_duration(const struct scrape_options *options, int64_t own, int64_t shared)
{
    return first_set(own, shared, MAX(options->interval / SECOND - 1, 1) * SECOND);
}

static void add_pages(struct scrape_options *options, const struct url *url,
                      const struct scrape_settings *own, const struct scrape_settings *shared,
                      struct arena *arena)
{
    struct page_site site = {.url = url,
                             .recording =
                                 cpu_duration(options, own->cpu_duration, shared->cpu_duration),
                             .arena = arena};
    unsigned kinds = 0;

    VECTOR_FOR_EACH (name, own->profiles.len > 0 ? own->profiles : shared->profiles) {
        kinds |= profile_kind_bit(*name);
    }
    pages_add_kinds(options, &site, kinds);
    VECTOR_FOR_EACH (path, own->pages.len > 0 ? own->pages : shared->pages) {
        pages_add_path(options, &site, slice_from_string(*path), slice_from_string(*path));
    }
}

/* All but the pages. */
static struct scrape_options base_options(const struct pprof_settings *settings,
                                          const struct target_settings *target,
                                          const struct url *url, struct arena *arena)
{
    const struct scrape_settings *own = &target->scrape;
    const struct scrape_settings *shared = &settings->scrape;
    bool is_remote = target == &settings->remote.target;
    struct slice prefix = path_prefix(url->path, path_names_profile(url->path, is_remote));
    struct scrape_options options = {
        .endpoint = target->endpoint,
        .label = (const char *)label_of(url, arena).data,
        .client = client_of(target, shared->client),
        .shares_tls = !target->has_tls && slice_is_nocase(url->scheme, "https"),
        .on_this_host = means_this_host(url->address.host) || host_is_loopback(url->address.host),
        .interval = first_set(own->collection_interval, shared->collection_interval,
                              is_remote ? PPROF_COLLECTOR_INTERVAL : PPROF_DEFAULT_INTERVAL),
        .timeout = first_set(own->timeout, shared->timeout, PPROF_DEFAULT_TIMEOUT),
        .initial_delay = is_remote ? MIN(settings->remote.initial_delay, PPROF_MAX_DURATION) : 0};

    key_values_set(arena, &options.resource, SLICE(KEY_SERVICE_INSTANCE_ID),
                   value_string(instance_id(url, prefix, arena)));
    set_attributes(&options.resource, shared->resource, arena);
    set_attributes(&options.resource, own->resource, arena);
    return options;
}

enum status options_of_listed(const struct pprof_settings *settings,
                              const struct target_settings *target, struct arena *arena,
                              struct scrape_options *options, struct error *err)
{
    const struct scrape_settings *own = &target->scrape;
    struct url url;

    if (url_parse(slice_from_string(target->endpoint), &url, err) != STATUS_OK) {
        return err->status;
    }
    *options = base_options(settings, target, &url, arena);
    if (!path_names_profile(url.path, target == &settings->remote.target)) {
        add_pages(options, &url, own, &settings->scrape, arena);
    } else if (own->profiles.len > 0 || own->pages.len > 0 || own->cpu_duration != 0) {
        return error_set(err, STATUS_INVALID,
                         "%s is one profile: `profiles`, `pages` and `cpu_duration` do not apply",
                         options->label);
    } else {
        pages_add_url(options, &url, arena);
    }
    return arena_check(arena, err);
}

static struct slice label_value(const struct discovered_target *target, const char *name)
{
    return value_as_string(key_values_find(&target->labels, slice_from_string(name)));
}

static struct slice url_of(const struct pprof_settings *settings,
                           const struct discovered_target *target, struct arena *arena)
{
    struct slice scheme = label_value(target, "__scheme__");
    struct slice prefix = label_value(target, "__profile_path_prefix__");

    if (slice_contains(target->address, "://")) {
        return arena_copy(arena, target->address);
    }
    if (scheme.len == 0) {
        scheme = slice_from_string(pprof_schemes[settings->scheme]);
    }
    return arena_printf(arena, SLICE_FMT "://" SLICE_FMT "%s" SLICE_FMT, SLICE_ARG(scheme),
                        SLICE_ARG(target->address),
                        prefix.len > 0 && !slice_starts_with(prefix, "/") ? "/" : "",
                        SLICE_ARG(prefix));
}

const char *label_of_discovered(const struct pprof_settings *settings,
                                const struct discovered_target *target, struct arena *arena)
{
    struct slice shown = slice_before(slice_last_field(target->address, '@'), '?');
    struct error ignored;
    struct url url;

    if (url_parse(url_of(settings, target, arena), &url, &ignored) == STATUS_OK) {
        return (const char *)label_of(&url, arena).data;
    }
    return shown.len > 0 ? arena_string(arena, shown) : "\"\"";
}

/* A label's value that has commas between its parts. */
static struct config_strings split(struct slice text, struct arena *arena)
{
    VECTOR(const char *) parts = {0};

    for (struct slice part; slice_next_field(&text, ',', &part);) {
        (void)VECTOR_APPEND(arena, &parts, arena_string(arena, slice_trim(part)));
    }
    return (struct config_strings){.at = parts.at, .len = parts.len};
}

/* Alloy's users write `service_name`, since Prometheus allows no dot in a label's name. */
static void set_labels(struct key_values *resource, const struct discovered_target *target,
                       struct arena *arena)
{
    struct slice service = label_value(target, "service_name");

    if (service.len > 0) {
        key_values_set(arena, resource, SLICE(KEY_SERVICE_NAME),
                       value_string(arena_copy(arena, service)));
    }
    VECTOR_FOR_EACH (label, target->labels) {
        if (!slice_starts_with(label->key, "__")) {
            key_values_set(arena, resource, arena_copy(arena, label->key),
                           value_string(arena_copy(arena, label->value.string)));
        }
    }
}

/* Only the pages that the target names, in place of those that the receiver does. */
static enum status options_with_pages(const struct pprof_settings *settings,
                                      const struct target_settings *listed,
                                      const struct discovered_target *target, struct arena *arena,
                                      struct scrape_options *options, struct error *err)
{
    struct url url;

    if (url_parse(slice_from_string(listed->endpoint), &url, err) != STATUS_OK) {
        return err->status;
    }
    *options = base_options(settings, listed, &url, arena);
    struct page_site site = {.url = &url,
                             .recording = cpu_duration(options, 0, settings->scrape.cpu_duration),
                             .arena = arena};

    VECTOR_FOR_EACH (page, target->pages) {
        pages_add_path(options, &site, page->path, page->usual_path);
    }
    return STATUS_OK;
}

enum status options_of_discovered(const struct pprof_settings *settings,
                                  const struct discovered_target *target, struct arena *arena,
                                  struct scrape_options *options, struct error *err)
{
    struct slice url = url_of(settings, target, arena);
    struct target_settings listed = {
        .endpoint = (const char *)url.data,
        .scrape = {.profiles = split(label_value(target, "__profiles__"), arena),
                   .pages = split(label_value(target, "__pages__"), arena),
                   .client = {.auth.authenticator = "", .proxy_url = ""}}};

    if (target->problem.len > 0) {
        return error_set(err, STATUS_INVALID, SLICE_FMT, SLICE_ARG(target->problem));
    }
    if (url.len > MAX_URL || strlen(listed.endpoint) != url.len) {
        return error_set(err, STATUS_INVALID, "the URL has a NUL, or more than %d bytes", MAX_URL);
    }
    if (profiles_check_names(listed.scrape.profiles, err) != STATUS_OK ||
        pages_check_paths(listed.scrape.pages, err) != STATUS_OK) {
        return err->status;
    }
    if ((target->pages.len > 0
             ? options_with_pages(settings, &listed, target, arena, options, err)
             : options_of_listed(settings, &listed, arena, options, err)) != STATUS_OK) {
        return err->status;
    }
    set_labels(&options->resource, target, arena);
    return arena_check(arena, err);
}

/* Headers and a proxy may lead to another service at the same URL. */
bool options_ask_alike(const struct scrape_options *a, const struct scrape_options *b)
{
    struct config_pairs ours = a->client.headers;
    struct config_pairs theirs = b->client.headers;
    bool alike = strcmp(a->endpoint, b->endpoint) == 0 &&
                 strcmp(a->client.proxy_url, b->client.proxy_url) == 0 && ours.len == theirs.len;

    for (uint32_t i = 0; alike && i < ours.len; i++) {
        alike = strcmp(ours.at[i].name, theirs.at[i].name) == 0 &&
                strcmp(ours.at[i].value, theirs.at[i].value) == 0;
    }
    return alike;
}
