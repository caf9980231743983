/* Samples are copied into a piece, and measured in the piece's own numbering. Those that pass a
 * limit are taken back, and start the next piece. */
#include "transform/split.h"

#include <stdlib.h>

#include "base/number.h"
#include "profile/compact/compact.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/copy.h"
#include "transform/size.h"

enum { MAX_GROWTH = 32 };
#define FREE_GROWTH (256 * MIB)

static const struct change_kind payload_left_out = {
    .class = CHANGE_SHAPED,
    .name = "oversized_payload",
    .sentence = "original payloads were left out, being over the request size limit"};

struct piece {
    struct arena arena;
    struct profiles model;
    size_t bytes;
    uint64_t samples, profiles;
    /* The last of each in `model`, or NULL, and what they are copies of. */
    struct resource *resource;
    struct scope *scope;
    struct profile *profile;
    struct profile_cursor origin;
};

/* Samples of one Profile that go into a piece together or not at all. */
struct run {
    uint32_t begin, end;
    uint64_t number; /* Among the halves of the Profile; 0 for the whole. */
};

struct splitter {
    const struct split_options *options;
    struct changes *changes;
    size_t max_bytes;
    uint64_t max_samples, max_profiles, max_profile_samples;
    bool standalone;
    uint64_t allowance; /* The bytes that further pieces may have in all. */
    struct copier copier;
    struct piece piece;
    struct sample_range range; /* Of the piece so far. */
    struct profile_cursor at;  /* The Profile being cut. */
    bool with_payload, stopped;
};

static enum status start_piece(struct splitter *splitter, struct error *err)
{
    struct piece *piece = &splitter->piece;

    arena_deinit(&piece->arena);
    *piece = (struct piece){.arena = piece->arena};
    splitter->range.begin = splitter->range.end;
    copier_restart(&splitter->copier);
    enum status status = profiles_init(&piece->model, &piece->arena, err);

    piece->bytes = size_of_request(&piece->model);
    return status;
}

/* Gives the piece to the sink, unless it is empty. */
static enum status finish_piece(struct splitter *splitter, struct error *err)
{
    struct piece *piece = &splitter->piece;
    struct split_piece result = {
        .model = &piece->model, .range = splitter->range, .bytes = piece->bytes};
    enum status status = arena_check(&piece->arena, err);

    if (status != STATUS_OK || piece->profile == NULL) {
        return status;
    }
    if (piece->bytes > splitter->allowance) {
        return error_set(err, STATUS_TOO_LARGE,
                         "splitting would make the request over %d times larger", MAX_GROWTH);
    }
    splitter->allowance -= piece->bytes;
    if (splitter->options->sink == NULL) {
        return STATUS_OK;
    }
    if (splitter->standalone && profiles_compact(&piece->model, err) != STATUS_OK) {
        return err->status;
    }
    status = splitter->options->sink(splitter->options->context, &result, err);
    splitter->stopped = result.stop;
    return status;
}

static struct profile make_part(struct splitter *splitter, struct run run)
{
    struct profile part = copy_profile(&splitter->copier, splitter->at.profile);

    if (!splitter->with_payload) {
        part.payload = part.payload_format = (struct slice){0};
    }
    if (run.begin > 0) {
        part.id = (struct slice){0};
    }
    if (part.time != 0) {
        part.time = saturating_add_u64(part.time, run.number * MILLISECOND);
    }
    return part;
}

/* With its scope and resource, unless it shares them with the part before it. */
static size_t size_of_part(const struct splitter *splitter, const struct profile *part)
{
    const struct profile_cursor *at = &splitter->at;
    const struct profile_cursor *last = &splitter->piece.origin;
    size_t size = size_of_profile(part);

    if (splitter->standalone || at->scope != last->scope) {
        size += size_of_scope(at->scope);
    }
    if (splitter->standalone || at->resource != last->resource) {
        size += size_of_resource(at->resource);
    }
    return size;
}

static bool append_part(struct splitter *splitter, const struct profile *part)
{
    struct piece *piece = &splitter->piece;

    if (splitter->at.resource != piece->origin.resource) {
        piece->resource = copy_resource(&piece->model, splitter->at.resource);
    }
    if (piece->resource != NULL && splitter->at.scope != piece->origin.scope) {
        piece->scope = copy_scope(&piece->model, piece->resource, splitter->at.scope);
    }
    if (piece->arena.failure != STATUS_OK ||
        !VECTOR_APPEND(&piece->arena, &piece->scope->profiles, *part)) {
        return false;
    }
    piece->profile = &piece->scope->profiles.at[piece->scope->profiles.len - 1];
    piece->origin = splitter->at;
    splitter->with_payload = false;
    return true;
}

static void take_back_entries(struct dictionary *dictionary, const struct dictionary_mark *mark)
{
    dictionary->mappings.len = mark->mappings;
    dictionary->locations.len = mark->locations;
    dictionary->functions.len = mark->functions;
    dictionary->links.len = mark->links;
    dictionary->strings.len = mark->strings;
    dictionary->attributes.len = mark->attributes;
    dictionary->stacks.len = mark->stacks;
}

/* Appends the run's samples to `part`, and returns their size with that of the entries which are
 * new since `mark`. It stops early once that is over `room`. */
static size_t copy_run(struct splitter *splitter, struct run run, struct profile *part,
                       struct dictionary_mark mark, size_t room)
{
    const struct profile *source = splitter->at.profile;
    struct piece *piece = &splitter->piece;
    size_t bytes = 0;

    for (uint32_t i = run.begin; i < run.end && bytes <= room; i++) {
        if (i < source->samples.len) {
            struct sample copy = copy_sample(&splitter->copier, &source->samples.at[i]);

            bytes += size_of_sample(&copy);
            (void)VECTOR_APPEND(&piece->arena, &part->samples, copy);
        }
        bytes += size_of_entries(&piece->model.dictionary, &mark);
        mark = dictionary_mark(&piece->model.dictionary);
    }
    return bytes;
}

struct slice resource_service(const struct resource *resource)
{
    return resource_text(resource, KEY_SERVICE_NAME);
}

struct service_resource {
    struct slice service;
    const struct resource *resource;
};

static int compare_services(const void *one, const void *other)
{
    const struct service_resource *a = one;
    const struct service_resource *b = other;

    int order = a->service.len != b->service.len ? COMPARE(a->service.len, b->service.len)
                                                 : slice_compare(a->service, b->service);

    return order != 0 ? order : COMPARE(a->resource, b->resource);
}

enum status profiles_group_by_service(struct profiles *profiles, struct error *err)
{
    uint32_t count = profiles->resources.len;
    struct service_resource *order = ARENA_ARRAY(profiles->arena, struct service_resource, count);
    struct resource *grouped = ARENA_ARRAY(profiles->arena, struct resource, count);

    if (order == NULL || grouped == NULL) {
        return error_memory(err, profiles->arena->failure);
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct resource *resource = &profiles->resources.at[i];

        order[i] =
            (struct service_resource){.service = resource_service(resource), .resource = resource};
    }
    qsort(order, count, sizeof *order, compare_services);
    for (uint32_t i = 0; i < count; i++) {
        grouped[i] = *order[i].resource;
    }
    profiles->resources.at = grouped;
    profiles->resources.cap = count;
    return STATUS_OK;
}

static bool begins_another_service(const struct splitter *splitter)
{
    const struct resource *last = splitter->piece.origin.resource;

    return splitter->options->limits.one_service && last != NULL && last != splitter->at.resource &&
           !slice_equal(resource_service(last), resource_service(splitter->at.resource));
}

/* An empty piece takes a single sample whatever its size, though not with a payload.
 * After false, nothing more may go into the piece. */
static bool try_add(struct splitter *splitter, struct run run)
{
    struct piece *piece = &splitter->piece;
    struct dictionary_mark mark = dictionary_mark(&piece->model.dictionary);
    uint32_t count = MIN(run.end - run.begin, splitter->at.profile->samples.len);
    bool must_fit = piece->profile != NULL || count > 1 || splitter->with_payload;
    bool is_new = splitter->standalone || piece->profile == NULL ||
                  piece->origin.profile != splitter->at.profile;
    size_t bytes = piece->bytes;
    struct profile new_part;

    if (piece->samples + count > splitter->max_samples ||
        piece->profiles + is_new > splitter->max_profiles || begins_another_service(splitter)) {
        return false;
    }
    if (splitter->standalone) {
        copier_restart(&splitter->copier);
    }
    if (is_new) {
        new_part = make_part(splitter, run);
        bytes += size_of_part(splitter, &new_part);
    }
    struct profile *part = is_new ? &new_part : piece->profile;
    uint32_t samples_before = part->samples.len;

    bytes +=
        copy_run(splitter, run, part, mark, splitter->max_bytes - MIN(bytes, splitter->max_bytes));
    if (must_fit && bytes > splitter->max_bytes) {
        part->samples.len = samples_before;
        take_back_entries(&piece->model.dictionary, &mark);
        return false;
    }
    if (piece->arena.failure != STATUS_OK || (is_new && !append_part(splitter, part))) {
        return false;
    }
    piece->bytes = bytes;
    piece->samples += count;
    piece->profiles += is_new;
    return true;
}

/* The largest of a Profile's halves, halves of halves and so on that starts at `begin`, and ends at
 * `end` or before. */
static struct run largest_half(uint32_t positions, uint32_t begin, uint32_t end)
{
    struct run run = {.begin = 0, .end = positions};

    while (run.begin != begin || run.end > end) {
        uint32_t middle = run.end - (run.end - run.begin) / 2;

        if (begin < middle) {
            run = (struct run){.begin = run.begin, .end = middle, .number = 2 * run.number + 1};
        } else {
            run = (struct run){.begin = middle, .end = run.end, .number = 2 * run.number + 2};
        }
    }
    return run;
}

static uint32_t positions_of(const struct profile *profile)
{
    return MAX(profile->samples.len, 1);
}

static struct run next_run(const struct splitter *splitter, uint32_t begin, uint32_t end)
{
    if (!splitter->standalone) {
        return (struct run){.begin = begin, .end = begin + 1};
    }
    return largest_half(positions_of(splitter->at.profile), begin,
                        begin + (uint32_t)MIN(end - begin, splitter->max_profile_samples));
}

/* Adds the positions from `begin` to `end` of the current Profile. */
static enum status add_profile(struct splitter *splitter, uint32_t begin, uint32_t end,
                               struct error *err)
{
    uint32_t run_end = end; /* It is lowered while a run does not fit in an empty piece. */

    splitter->with_payload = begin == 0 && splitter->at.profile->payload.len > 0;
    while (begin < end && !splitter->stopped) {
        struct run run = next_run(splitter, begin, run_end);
        bool was_empty = splitter->piece.profile == NULL;

        if (try_add(splitter, run)) {
            splitter->range.end += run.end - run.begin;
            begin = run.end;
            run_end = end;
            continue;
        }
        if (finish_piece(splitter, err) != STATUS_OK || start_piece(splitter, err) != STATUS_OK) {
            return err->status;
        }
        if (was_empty && run.end - run.begin > 1) {
            run_end = run.end - 1;
        } else if (was_empty) {
            splitter->with_payload = false;
            changes_add(splitter->changes, &payload_left_out, 1);
        }
    }
    return STATUS_OK;
}

static enum status add_range(struct splitter *splitter, const struct profiles *profiles,
                             struct error *err)
{
    struct sample_range range = splitter->options->range;
    uint64_t first = 0; /* The position of the current Profile. */

    while (first < range.end && !splitter->stopped && profiles_next(profiles, &splitter->at)) {
        uint32_t positions = positions_of(splitter->at.profile);
        uint32_t begin = (uint32_t)MIN(range.begin - MIN(range.begin, first), positions);

        if (add_profile(splitter, begin, (uint32_t)MIN(range.end - first, positions), err) !=
            STATUS_OK) {
            return err->status;
        }
        first += positions;
    }
    splitter->range.end = range.end;
    return finish_piece(splitter, err);
}

uint64_t split_max_total(uint64_t whole)
{
    return MAX(whole * MAX_GROWTH, FREE_GROWTH);
}

static enum status split(const struct profiles *profiles, const struct split_options *options,
                         struct changes *changes, uint64_t *total, struct error *err)
{
    const struct split_limits *limits = &options->limits;
    uint64_t max_total = split_max_total(size_of_request(profiles));
    struct splitter splitter = {
        .options = options,
        .changes = changes,
        .max_bytes =
            limit_tighter(SIZE_MAX, limit_tighter(limits->request_bytes, limits->standalone_bytes)),
        .max_samples = limit_tighter(UINT64_MAX, limits->request_samples),
        .max_profiles = limit_tighter(UINT64_MAX, limits->request_profiles),
        .max_profile_samples = limit_tighter(UINT64_MAX, limits->profile_samples),
        .standalone = limits->standalone_bytes > 0 || limits->profile_samples > 0,
        .allowance = max_total,
        .range = {.end = options->range.begin},
    };
    SCRATCH_ARENA(scratch, profiles->arena);

    arena_init_scratch(&splitter.piece.arena, profiles->arena);
    bool ready = copier_init(&splitter.copier, profiles, &splitter.piece.model, &scratch, err) ==
                     STATUS_OK &&
                 start_piece(&splitter, err) == STATUS_OK;
    enum status status = ready ? add_range(&splitter, profiles, err) : err->status;

    *total = max_total - splitter.allowance;
    arena_deinit(&splitter.piece.arena);
    return status;
}

enum status profiles_split(const struct profiles *profiles, const struct split_options *options,
                           struct changes *changes, struct error *err)
{
    uint64_t total;

    return split(profiles, options, changes, &total, err);
}

enum status profiles_split_size(const struct profiles *profiles, const struct split_limits *limits,
                                uint64_t *total, struct error *err)
{
    struct split_options options = {.limits = *limits, .range = ALL_SAMPLES};

    return split(profiles, &options, &(struct changes){0}, total, err);
}
