#include "receiver/pprof/settings.h"

#include "base/utf8.h"
#include "receiver/pprof/options.h"
#include "receiver/pprof/pages.h"

#define MIN_INTERVAL (100 * MILLISECOND)

const char *const pprof_schemes[] = {"http", "https", NULL};

static const struct config_key scrape_keys[] = {
    {CONFIG_KEY(struct scrape_settings, profiles, CONFIG_STRINGS),
     .help = "The profiles to scrape, out of `cpu`, `heap`, `allocations`, `goroutines`, `mutex`, "
             "`block` and `fgprof`. The default is the first four."},
    {CONFIG_KEY(struct scrape_settings, pages, CONFIG_STRINGS),
     .help = "The paths of further pprof pages below the target's base address, such as "
             "`/debug/pprof/threadcreate`."},
    {CONFIG_KEY(struct scrape_settings, collection_interval, CONFIG_DURATION),
     .help = "The time from one scrape to the next. The default is 10s, or 1m for `remote`."},
    {CONFIG_KEY(struct scrape_settings, cpu_duration, CONFIG_DURATION),
     .help = "How long each CPU profile records, in whole seconds. The default is 1s less than "
             "`collection_interval`."},
    {CONFIG_KEY(struct scrape_settings, timeout, CONFIG_DURATION),
     .help = "How long a response may take, in addition to the time for which its profile records. "
             "The default is 10s."},
    {CONFIG_KEY(struct scrape_settings, resource, CONFIG_PAIRS),
     .help = "Resource attributes that are added to the scraped profiles."},
    CONFIG_EMBED(struct scrape_settings, client, &upstream_schema),
    {0},
};

static void check_scrape(void *block, struct config_check *check)
{
    const struct scrape_settings *scrape = block;
    struct error err;

    if (profiles_check_names(scrape->profiles, &err) != STATUS_OK) {
        config_reject(check, "profiles", "%s", err.message);
    }
    if (pages_check_paths(scrape->pages, &err) != STATUS_OK) {
        config_reject(check, "pages", "%s", err.message);
    }
    if (config_is_set(check, "collection_interval") &&
        (scrape->collection_interval < MIN_INTERVAL ||
         scrape->collection_interval > PPROF_MAX_DURATION)) {
        config_reject(check, "collection_interval", "must be from 100ms to 24h");
    }
    if (scrape->cpu_duration % SECOND != 0 || scrape->cpu_duration > PPROF_MAX_DURATION) {
        config_reject(check, "cpu_duration", "must be whole seconds, and at most 24h");
    }
    if (scrape->timeout > PPROF_MAX_DURATION) {
        config_reject(check, "timeout", "must be at most 24h");
    }
    check_attributes(check, "resource", scrape->resource);
}

static const struct config_schema scrape_schema = {.size = sizeof(struct scrape_settings),
                                                   .keys = scrape_keys,
                                                   .check = check_scrape,
                                                   .title = "Scrape"};

static const struct config_key target_keys[] = {
    {CONFIG_KEY(struct target_settings, endpoint, CONFIG_STRING), .required = true,
     .help = "A service's base address, such as `http://localhost:6060`, or one profile's URL."},
    CONFIG_EMBED(struct target_settings, scrape, &scrape_schema),
    {0},
};

static void check_target(void *block, struct config_check *check)
{
    struct target_settings *target = block;

    if (target->endpoint[0] == '\0' || !utf8_valid(slice_from_string(target->endpoint))) {
        config_reject(check, "endpoint", "expected a URL such as http://localhost:6060");
    }
    check_url(check, "endpoint", target->endpoint);
    target->has_tls = config_is_set(check, "tls");
}

static const struct config_schema target_schema = {
    .size = sizeof(struct target_settings), .keys = target_keys, .check = check_target};

#define GO_CLIENT_ONLY "It tunes Go's HTTP client."

static const struct config_key collector_keys[] = {
    CONFIG_EMBED(struct collector_remote, target, &target_schema),
    {CONFIG_KEY(struct collector_remote, initial_delay, CONFIG_DURATION),
     .help = "The wait before the first scrape."},
    CONFIG_IGNORE("compression", "A scrape has no body to compress."),
    CONFIG_IGNORE("max_idle_conns", GO_CLIENT_ONLY),
    CONFIG_IGNORE("max_idle_conns_per_host", GO_CLIENT_ONLY),
    CONFIG_IGNORE("max_conns_per_host", GO_CLIENT_ONLY),
    CONFIG_IGNORE("idle_conn_timeout", GO_CLIENT_ONLY),
    CONFIG_IGNORE("disable_keep_alives", GO_CLIENT_ONLY),
    CONFIG_IGNORE("force_attempt_http2", GO_CLIENT_ONLY),
    CONFIG_REFUSE("cookies", "Cookies are not kept."),
    {0},
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct pprof_settings, targets, CONFIG_BLOCKS), .schema = &target_schema,
     .help = "The services to scrape. A target inherits each key that it does not set from the "
             "receiver."},
    {CONFIG_KEY(struct pprof_settings, remote, CONFIG_OPTIONAL),
     .schema = CONFIG_NESTED(collector_keys),
     .help = "One more target, written as for the Collector's receiver. If its URL has a path "
             "other than `/debug/pprof`, exactly that URL is fetched."},
    CONFIG_EMBED(struct pprof_settings, discovery, &discovery_schema),
    {CONFIG_KEY(struct pprof_settings, scheme, CONFIG_CHOICE), .choices = pprof_schemes,
     .initial = "http", .help = "The scheme of a discovered target that names none."},
    {CONFIG_KEY(struct pprof_settings, target_limit, CONFIG_INT), .initial = "5000", .min = 1,
     .max = TARGET_LIST_MAX_LEN,
     .help = "Once the receiver has this many targets, further ones that it discovers are left "
             "out."},
    CONFIG_EMBED(struct pprof_settings, scrape, &scrape_schema),
    {CONFIG_KEY(struct pprof_settings, max_response_bytes, CONFIG_INT), .initial = "67108864",
     .min = 1, .help = "The size limit of a profile, before and after decompression."},
    CONFIG_REFUSE("file", "Use the receiver `files`."),
    CONFIG_REFUSE("self", "This is not a Go program."),
    CONFIG_REFUSE("server", "Profiles are pushed to the receiver `otlp`."),
    {0},
};

static void resolve_target(struct pprof_settings *settings, struct target_settings *target,
                           struct config_check *check)
{
    const char *key = target == &settings->remote.target ? "remote" : "targets";
    struct arena *arena = config_arena(check);
    struct scrape_options options;
    struct error err;
    struct url url;

    if (url_parse(slice_from_string(target->endpoint), &url, &err) != STATUS_OK) {
        return; /* check_target() has said so. */
    }
    if (options_of_listed(settings, target, arena, &options, &err) != STATUS_OK) {
        config_reject(check, key, "%s", err.message);
        return;
    }
    /* A printed configuration sets every key, so these must show what the target inherits. */
    target->scrape.collection_interval = options.interval;
    target->scrape.client.tls = options.client.tls;
    VECTOR_FOR_EACH (other, settings->all_options) {
        if (strcmp(other->label, options.label) == 0) {
            config_reject(check, key, "%s is listed twice", options.label);
        }
    }
    (void)VECTOR_APPEND(arena, &settings->all_options, options);
}

static void check_settings(void *block, struct config_check *check)
{
    struct pprof_settings *settings = block;
    struct target_settings *targets = (struct target_settings *)settings->targets.at;
    bool discovers = discovery_is_configured(&settings->discovery);

    if (settings->targets.len > PPROF_MAX_TARGETS) {
        config_reject(check, "targets", "there are more than the limit of %d", PPROF_MAX_TARGETS);
        return;
    }
    if (settings->targets.len == 0 && !settings->remote.enabled && !discovers) {
        config_reject(check, NULL,
                      "needs `targets` or `remote`, or discovery such as `file_sd_configs`");
    }
    settings->discovers_with_tls = discovers && config_is_set(check, "tls");
    for (uint32_t i = 0; i < settings->targets.len; i++) {
        resolve_target(settings, &targets[i], check);
    }
    if (settings->remote.enabled) {
        resolve_target(settings, &settings->remote.target, check);
    }
    if (settings->scrape.collection_interval == 0) {
        settings->scrape.collection_interval = PPROF_DEFAULT_INTERVAL;
    }
}

const struct config_schema pprof_schema = {
    .size = sizeof(struct pprof_settings), .keys = keys, .check = check_settings};
