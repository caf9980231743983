/* The commands that load a configuration: the daemon itself, `validate` and `print-config`;
 * and `featuregate`, for scripts that were written for the Collector. */
#include <stdlib.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/daemon/default_config.h"
#include "cli/symbols.h"
#include "cli/terminal.h"
#include "config/print.h"
#include "service/dry_run.h"
#include "service/service.h"

#define PROFILES_GATE "service.profilesSupport"

struct options {
    struct arguments configs, sets, gates;
    struct default_config_options defaults;
    bool version, validate, open_files;
    const char *mode, *format;
};

/* clang-format off */
#define LOADING_FLAGS                                                                              \
    {FLAG("config", FLAG_LIST, configs), .argument = "FILE",                                       \
     .help = "Loads a configuration from a path, env:VARIABLE or yaml:TEXT. Several are merged."}, \
    {FLAG("set", FLAG_PAIRS, sets), .argument = "KEY=VALUE",                                       \
     .help = "Sets one key, such as exporters.debug.verbosity=normal."},                           \
    {FLAG("feature-gates", FLAG_LIST, gates), .argument = "LIST",                                  \
     .help = "Has no effect. It is accepted so that a Collector's command line works."},           \
    {FLAG("to", FLAG_LIST, defaults.to), .argument = "BACKEND",                                    \
     .help = "Forwards to devfiler[=HOST:PORT], pyroscope=URL, pyroscope-push=URL, parca=URL or URL. Repeatable."},    \
    {FLAG("header", FLAG_PAIRS, defaults.headers), .argument = "NAME=VALUE",                       \
     .help = "Sends a header to the --to before it. Repeatable."},                                 \
    {FLAG("listen", FLAG_TEXT, defaults.listen), .argument = "ADDRESS",                            \
     .help = "Serves gRPC and HTTP on this one port, instead of localhost:4317 and 4318."},        \
    {FLAG("service", FLAG_TEXT, defaults.service), .argument = "NAME",                             \
     .help = "Gives this service name to profiles that have none."},                               \
    {FLAG("aggregate", FLAG_TEXT, defaults.aggregate), .argument = "DURATION",                     \
     .help = "Adds up each service's replicas over this window, such as 60s, before sending."},    \
    SYMBOLS_FLAG(defaults.symbols),                                                                \
    {FLAG("watch", FLAG_LIST, defaults.watch), .argument = "DIR",                                  \
     .help = "Also reads the profile files that appear in this directory. Repeatable."},           \
    {FLAG("type", FLAG_TEXT, defaults.type), .argument = "TYPE[/UNIT]",                            \
     .help = "Says what the watched files measure, where they do not tell."},                      \
    {FLAG("scrape", FLAG_LIST, defaults.scrape), .argument = "URL",                                \
     .help = "Also scrapes a Go service's /debug/pprof. Repeatable."}
/* clang-format on */

static const struct flag validate_flags[] = {
    LOADING_FLAGS,
    {FLAG("open-files", FLAG_SWITCH, open_files),
     .help = "Also opens certificates, token files and folders. It changes none of them."},
    {0},
};

static const struct flag daemon_flags[] = {
    LOADING_FLAGS,
    {FLAG("version", FLAG_SWITCH, version), .help = "Prints the version."},
    {0},
};

static const struct flag print_flags[] = {
    LOADING_FLAGS,
    {FLAG("mode", FLAG_TEXT, mode), .argument = "MODE",
     .help = "redacted (the default) hides secrets, and unredacted shows them."},
    {FLAG("format", FLAG_TEXT, format), .argument = "FORMAT",
     .help = "Prints yaml (the default) or json."},
    {FLAG("validate", FLAG_SWITCH, validate),
     .help = "Has no effect, since the configuration is always validated."},
    {0},
};

static bool check_gates(struct arguments lists)
{
    VECTOR_FOR_EACH (list, lists) {
        struct slice rest = slice_from_string(*list);
        for (struct slice gate; slice_next_field(&rest, ',', &gate);) {
            gate = slice_trim(gate);
            if (!slice_strip_prefix(&gate, "+")) {
                slice_strip_prefix(&gate, "-");
            }
            if (gate.len > 0 && !slice_is(gate, PROFILES_GATE)) {
                print_error_line("no such feature gate \"" SLICE_FMT
                                 "\"; the only one is " PROFILES_GATE,
                                 SLICE_ARG(gate));
                return false;
            }
        }
    }
    return true;
}

static void print_errors(struct slice text)
{
    for (struct slice line; slice_next_field(&text, '\n', &line);) {
        print_error_line(SLICE_FMT, SLICE_ARG(line));
    }
}

/* NULL once the problems have been printed. */
static struct settings *load(const struct invocation *invocation, struct settings_sources *sources)
{
    const struct options *options = invocation->options;
    struct settings *settings = NULL;
    struct error err;

    *sources = (struct settings_sources){
        .configs = {.at = options->configs.at, .len = options->configs.len},
        .sets = {.at = options->sets.at, .len = options->sets.len}};
    if (!check_gates(options->gates)) {
        return NULL;
    }
    if (options->configs.len > 0 && default_config_options_given(&options->defaults)) {
        print_error_line(
            "--to, --header, --listen, --service, --aggregate, --symbols, --watch, "
            "--type and --scrape shape the default configuration; with --config, use --set");
        return NULL;
    }
    if (options->configs.len == 0 && default_config(&options->defaults, invocation->arena,
                                                    &sources->default_config, &err) != STATUS_OK) {
        print_error_line("%s", err.message);
        return NULL;
    }
    SCOPED_BUFFER(errors, 1 * MIB, NULL);
    if (settings_load(sources, &settings, &errors) != STATUS_OK) {
        print_errors(buffer_slice(&errors));
    }
    return settings;
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct settings_sources sources;
    struct error err;

    if (options->version) {
        print_format("profrelay version %s\n", version_number);
        return EXIT_SUCCESS;
    }
    struct settings *settings = load(invocation, &sources);
    if (settings == NULL) {
        return EXIT_FAILURE;
    }
    if (service_run(&sources, settings, &err) != STATUS_OK) {
        print_error_line("%s", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static int validate(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct settings_sources sources;
    struct settings *settings = load(invocation, &sources);
    struct error err;

    if (settings == NULL) {
        return EXIT_FAILURE;
    }
    VECTOR_FOR_EACH (warning, settings->warnings) {
        print_warning_line("%s", *warning);
    }
    bool failed = options->open_files && service_dry_run(settings, &err) != STATUS_OK;

    if (failed) {
        print_error_line("%s", err.message);
    }
    settings_free(settings);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* For a flag with two values. False once the error has been printed. */
static bool choose(const char *flag, const char *given, const char *usual, const char *other,
                   bool *is_other)
{
    *is_other = given != NULL && strcmp(given, other) == 0;
    if (given != NULL && !*is_other && strcmp(given, usual) != 0) {
        print_error_line("--%s takes %s or %s", flag, usual, other);
        return false;
    }
    return true;
}

static int print_config(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct settings_sources sources;
    SCOPED_BUFFER(text, SIZE_MAX, NULL);
    bool unredacted;
    bool json;

    if (!choose("mode", options->mode, "redacted", "unredacted", &unredacted) ||
        !choose("format", options->format, "yaml", "json", &json)) {
        return EXIT_FAILURE;
    }
    struct settings *settings = load(invocation, &sources);
    if (settings == NULL) {
        return EXIT_FAILURE;
    }
    struct node root = settings_describe(settings, !unredacted, invocation->arena);
    (json ? config_print_json : config_print_yaml)(&root, &text);
    print_format("%s%s", buffer_string(&text), json ? "\n" : "");
    settings_free(settings);
    return EXIT_SUCCESS;
}

static int list_gates(const struct invocation *invocation)
{
    if (!check_gates(invocation->operands)) {
        return EXIT_FAILURE;
    }
    print_format("ID                       Enabled  Stage   Description\n" PROFILES_GATE
                 "  true     Stable  Profiles are always supported.\n");
    return EXIT_SUCCESS;
}

const struct command command_daemon = {
    .syntax =
        {.summary =
             "Takes OpenTelemetry profiles of any revision, repairs and enriches them, and "
             "forwards them.\nWithout --config it listens on localhost and logs each request.",
         .flags = daemon_flags},
    .options_size = sizeof(struct options),
    .failure = EXIT_FAILURE,
    .run = run,
};

const struct command command_validate = {
    .syntax = {.command = "validate",
               .summary = "Checks a configuration, and opens no port or queue.",
               .flags = validate_flags},
    .brief = "Checks a configuration.",
    .options_size = sizeof(struct options),
    .failure = EXIT_FAILURE,
    .run = validate,
};

const struct command command_print_config = {
    .syntax = {.command = "print-config",
               .summary = "Prints the merged configuration, with all defaults.",
               .flags = print_flags},
    .brief = "Prints a configuration with all its defaults.",
    .options_size = sizeof(struct options),
    .failure = EXIT_FAILURE,
    .run = print_config,
};

const struct command command_featuregate = {
    .syntax = {.command = "featuregate",
               .operands = "[ID]",
               .max_operands = 1,
               .summary = "Lists the feature gates, as the Collector does."},
    .failure = EXIT_FAILURE,
    .run = list_gates,
};
