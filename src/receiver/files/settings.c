#include "receiver/files/settings.h"

#include "codec/weights.h"

#define MIN_POLL_INTERVAL (10 * MILLISECOND)

static const char *const cleanups[] = {"keep", "move", "delete", NULL};

static const struct config_key policy_keys[] = {
    {CONFIG_KEY(struct file_policy, include, CONFIG_STRINGS), .required = true,
     .help = "The files to read, as glob patterns. An entry that names a directory matches the "
             "files in it."},
    {CONFIG_KEY(struct file_policy, exclude, CONFIG_STRINGS), .initial = "[\"*.tmp\", \"*.part\"]",
     .help = "The files to skip, as glob patterns for the whole path or for the file's name."},
    {CONFIG_KEY(struct file_policy, settle_time, CONFIG_DURATION), .initial = "2s",
     .help = "How long a file must stay unchanged before it is read."},
    {CONFIG_KEY(struct file_policy, max_file_bytes, CONFIG_INT), .initial = "67108864", .min = 1,
     .help = "The size limit of a file, before and after decompression. A file is also limited to "
             "an eighth of the memory budget. An uncompressed JFR recording may have any size, and "
             "each of its chunks twice this."},
    {CONFIG_KEY(struct file_policy, after, CONFIG_CHOICE), .choices = cleanups, .initial = "keep",
     .help = "What becomes of a file once the pipeline has accepted all of it."},
    {CONFIG_KEY(struct file_policy, move_to, CONFIG_STRING),
     .help = "The directory for `after: move`. It is created if it is missing."},
    {0},
};

static const struct config_key keys[] = {
    CONFIG_EMBED(struct files_settings, policy, CONFIG_NESTED(policy_keys)),
    {CONFIG_KEY(struct files_settings, poll_interval, CONFIG_DURATION), .initial = "1s",
     .help = "The pause between two scans for new or changed files."},
    {CONFIG_KEY(struct files_settings, format, CONFIG_STRING), .initial = "auto",
     .help = "The format of the files: " FORMATS_READ
             ". With `auto` it is detected from each file's content."},
    {CONFIG_KEY(struct files_settings, type, CONFIG_STRING),
     .help = "What a file measures if it does not tell, as `TYPE` or `TYPE/UNIT`. Without it, "
             "folded stacks are `samples/count`."},
    {CONFIG_KEY(struct files_settings, period, CONFIG_DURATION),
     .help = "The time between two samples of CPU or wall time, such as `10ms`, for files that do "
             "not tell. Backends need it to turn a count of samples into time."},
    {CONFIG_KEY(struct files_settings, resource, CONFIG_PAIRS),
     .help = "Resource attributes that are added where a profile does not have them already."},
    {CONFIG_KEY(struct files_settings, path_pattern, CONFIG_STRING),
     .help = "A regular expression that is matched against each file's path. Its named groups "
             "become resource attributes. In a group's name, `_` stands for a dot and `__` for an "
             "underscore, so `service_name` sets `service.name`."},
    {CONFIG_KEY(struct files_settings, state_directory, CONFIG_STRING),
     .help = "The directory in which the receiver records what it has sent, so that a restart does "
             "not send it again. It is created if it is missing, and `none` keeps no record. By "
             "default it is under `$STATE_DIRECTORY`, `$XDG_STATE_HOME` or `~/.local/state`."},
    {0},
};

static void check_policy(const struct file_policy *policy, struct config_check *check)
{
    VECTOR_FOR_EACH (entry, policy->include) {
        if ((*entry)[0] == '\0') {
            config_reject(check, "include", "an entry is empty");
        } else if (strstr(*entry, "**") != NULL) {
            config_reject(check, "include", "`**` is not supported; write a `*` for each level");
        } else if (strcmp(*entry, policy->move_to) == 0) {
            config_reject(check, "move_to", "must not be a directory that is watched");
        }
    }
    if ((policy->after == CLEANUP_MOVE) != (policy->move_to[0] != '\0')) {
        config_reject(check, "move_to", "`after: move` and `move_to` need each other");
    }
}

static void check_settings(void *block, struct config_check *check)
{
    struct files_settings *settings = block;
    struct decode_options *decoding = &settings->policy.decoding;

    check_policy(&settings->policy, check);
    if (settings->poll_interval < MIN_POLL_INTERVAL) {
        config_reject(check, "poll_interval", "must be at least 10ms");
    }
    if (strcmp(settings->format, "auto") != 0 &&
        !decode_options_from_name(settings->format, decoding)) {
        config_reject(check, "format", "expected auto, " FORMATS_READ);
    }
    decoding->sample_type = slice_from_string(settings->type);
    decoding->period = settings->period;
    if (decoding->sample_type.len > 0 && !weights_type_is_valid(decoding->sample_type)) {
        config_reject(check, "type",
                      "expected TYPE or TYPE/UNIT in at most 256 bytes, such as wall/count");
    }
    settings->attributes = check_attributes(check, "resource", settings->resource);
    if (settings->path_pattern[0] != '\0') {
        settings->pattern = check_pattern(check, "path_pattern", settings->path_pattern, false);
    }
    if (settings->pattern != NULL && regex_name_count(settings->pattern) == 0) {
        config_reject(check, "path_pattern", "has no named group, such as (?<service_name>[^/]+)");
    }
}

const struct config_schema files_schema = {
    .size = sizeof(struct files_settings), .keys = keys, .check = check_settings};

static struct config_strings copy_strings(struct config_strings strings, struct arena *arena)
{
    VECTOR(const char *) copy = {0};

    VECTOR_FOR_EACH (text, strings) {
        (void)VECTOR_APPEND(arena, &copy, arena_string(arena, slice_from_string(*text)));
    }
    return (struct config_strings){.at = copy.at, .len = copy.len};
}

struct file_policy file_policy_copy(const struct file_policy *policy, struct arena *arena)
{
    struct file_policy copy = *policy;

    copy.include = copy_strings(policy->include, arena);
    copy.exclude = copy_strings(policy->exclude, arena);
    copy.move_to = arena_string(arena, slice_from_string(policy->move_to));
    copy.decoding.sample_type = arena_copy(arena, policy->decoding.sample_type);
    return copy;
}
