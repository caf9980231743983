#include "processor/aggregate/settings.h"

#include "base/vector.h"
#include "component/component.h"
#include "transform/aggregate/rules.h"

#define MAX_WINDOW (24 * 3600 * SECOND)

#define KEY(member, type) CONFIG_KEY(struct aggregate_settings, member, type)

static const struct config_key keys[] = {
    {KEY(window, CONFIG_DURATION), .initial = "60s",
     .help = "The profiles that arrive within this time are added up. It is at most 24h."},
    {KEY(min_share, CONFIG_DOUBLE),
     .help = "A call path with less than this share of its profile's weight, such as 0.0002, is "
             "folded into its caller. With 0, every stack stays."},
    {KEY(keep_attributes, CONFIG_STRINGS),
     .help = "These attributes stay, even if they name an instance or `drop_attributes` lists "
             "them. A key may end in `*`."},
    {KEY(drop_attributes, CONFIG_STRINGS), .help = "These attributes are left out, in addition to "
                                                   "those that name an instance. A key may end in "
                                                   "`*`."},
    {KEY(drop_links, CONFIG_BOOL),
     .help = "Leaves out the links from samples to spans, so that those samples merge too."},
    {KEY(metadata_keys, CONFIG_STRINGS),
     .help = "Requests merge only if these headers are equal. `X-Scope-OrgID` and the headers that "
             "a later component reads must always be. The receiver needs `include_metadata`."},
    {KEY(storage, CONFIG_STRING), .refers_to = ROLE_STORAGE,
     .help = "The `file_storage` extension that keeps each request on disk until its sum has left. "
             "Without it, a crash costs one window."},
    {0},
};

static void check_patterns(struct config_check *check, const char *key,
                           struct config_strings patterns)
{
    VECTOR_FOR_EACH (pattern, patterns) {
        const char *star = strchr(*pattern, '*');

        if (star != NULL && star[1] != '\0') {
            config_reject(check, key, "'%s' may have a * only at its end", *pattern);
        }
    }
}

static void check_settings(void *block, struct config_check *check)
{
    const struct aggregate_settings *settings = block;

    if (settings->window <= 0 || settings->window > MAX_WINDOW) {
        config_reject(check, "window", "must be more than 0s and at most 24h");
    }
    if (!(settings->min_share >= 0 && settings->min_share < 1)) {
        config_reject(check, "min_share", "must be at least 0 and below 1; 0.01 is one percent");
    }
    VECTOR_FOR_EACH (name, settings->metadata_keys) {
        config_note_header(check, *name);
    }
    check_patterns(check, "keep_attributes", settings->keep_attributes);
    check_patterns(check, "drop_attributes", settings->drop_attributes);
    VECTOR_FOR_EACH (key, settings->drop_attributes) {
        if (sum_key_always_stays(slice_from_string(*key))) {
            config_reject(check, "drop_attributes",
                          "%s always stays, since it tells unrelated profiles apart", *key);
        }
    }
}

const struct config_schema aggregate_schema = {
    .size = sizeof(struct aggregate_settings), .keys = keys, .check = check_settings};
