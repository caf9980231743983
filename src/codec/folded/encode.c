#include <inttypes.h>

#include "base/number.h"
#include "base/text_set.h"
#include "codec/folded/folded.h"
#include "codec/folded/lines.h"
#include "profile/frame_name.h"
#include "profile/totals.h"

static const struct change_kind types_lost = {
    .class = CHANGE_SHAPED,
    .name = "folded_sample_types",
    .sentence = "samples of other sample types were left out, since folded stacks hold one"};
static const struct change_kind details_lost = {
    .class = CHANGE_SHAPED,
    .name = "folded_details",
    .sentence = "samples lost their thread, other attributes, link or timestamps, which folded "
                "stacks cannot hold"};
static const struct change_kind resources_lost = {
    .class = CHANGE_SHAPED,
    .name = "folded_resources",
    .sentence = "resources were added together, since folded stacks cannot tell them apart"};

static void append_frame(struct buffer *line, struct slice name)
{
    size_t start = line->len + (line->len > 0);

    buffer_append_string(line, line->len > 0 ? ";" : "");
    buffer_append(line, name);
    for (size_t i = start; i < line->len; i++) {
        if (line->data[i] == ';' || line->data[i] < ' ') {
            line->data[i] = line->data[i] == ';' ? ':' : '_';
        }
    }
}

static struct slice stack_text(const struct profiles *profiles, struct stack stack,
                               struct buffer *line, struct arena *scratch)
{
    struct stack rest = stack;

    line->len = 0;
    for (uint32_t frame; stack_take_root(&rest, &frame);) {
        const struct location *location = &profiles->dictionary.locations.at[frame];
        for (uint32_t j = location->lines.len; j-- > 0;) {
            append_frame(line, line_name(profiles, &location->lines.at[j]));
        }
        if (location->lines.len == 0) {
            append_frame(line, address_name(profiles, location, scratch));
        }
    }
    arena_fail(scratch, line->failure);
    struct slice text = slice_trim(buffer_slice(line));

    if (text.len > 0 && folded_is_special(text)) {
        line->data[text.data - line->data] = '_';
    }
    return stack.size > 0 ? arena_copy(scratch, buffer_slice(line)) : SLICE(FOLDED_NO_STACK);
}

struct stack_weight {
    int64_t weight;
    bool used;
};

static void weigh_stacks(const struct profiles *profiles, const struct profile *shown,
                         struct stack_weight *stacks, struct arena *scratch,
                         struct changes *changes)
{
    struct totals types = {.arena = scratch};
    const struct resource *latest = NULL;
    uint64_t resources = 0;

    totals_add_profile(&types, profiles, shown);
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (totals_add_profile(&types, profiles, at.profile) != 0) {
            changes_add(changes, &types_lost, at.profile->samples.len);
            continue;
        }
        resources += at.resource != latest;
        latest = at.resource;
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            stacks[sample->stack] = (struct stack_weight){
                .weight = saturating_add(stacks[sample->stack].weight, sample_weight(sample)),
                .used = true};
            changes_add(changes, &details_lost,
                        sample->attributes.len > 0 || sample->link != 0 ||
                            sample->timestamps.len > 0);
        }
    }
    changes_add(changes, &resources_lost, resources > 1 ? resources : 0);
}

/* Stacks that differ only in addresses or line numbers have one text. */
enum status folded_encode(const struct profiles *profiles, const struct encode_options *options,
                          struct buffer *out, struct changes *changes, struct error *err)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    SCRATCH_ARENA(scratch, profiles->arena);
    struct text_set texts = {.arena = &scratch};
    SCOPED_BUFFER(line, out->limit, out->meter);

    struct stack_weight *stacks =
        ARENA_ZEROED(&scratch, struct stack_weight, dictionary->stacks.len);
    int64_t *weights = ARENA_ZEROED(&scratch, int64_t, dictionary->stacks.len);
    if (stacks != NULL && weights != NULL && options->shown.profile != NULL) {
        weigh_stacks(profiles, options->shown.profile, stacks, &scratch, changes);
        for (uint32_t i = 0; i < dictionary->stacks.len && scratch.failure == STATUS_OK; i++) {
            if (stacks[i].used) {
                uint32_t text = text_set_add(
                    &texts, stack_text(profiles, dictionary->stacks.at[i], &line, &scratch));
                weights[text] = saturating_add(weights[text], stacks[i].weight);
            }
        }
        for (uint32_t i = 0; i < texts.len; i++) {
            buffer_append(out, texts.at[i]);
            buffer_printf(out, " %" PRId64 "\n", weights[i]);
        }
    }
    if (profiles_end_pass(profiles, &scratch, err) != STATUS_OK) {
        return err->status;
    }
    return buffer_check(out, err);
}
