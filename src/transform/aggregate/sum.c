#include <stdlib.h>

#include "base/number.h"
#include "transform/aggregate/sum_internal.h"
#include "transform/merge.h"

/* A snapshot of 16,000,000 samples would be split into this many pieces for Pyroscope. Only these
 * latest ones are searched for a piece that is sent again. */
enum { MAX_PIECES_SEARCHED = 1000 };

struct sum *sum_new(struct meter *meter)
{
    struct sum *sum = calloc(1, sizeof *sum);
    struct error err;

    if (sum == NULL) {
        return NULL;
    }
    arena_init(&sum->arena, SIZE_MAX, meter);
    sum->resource_keys.arena = sum->scope_keys.arena = &sum->arena;
    sum->profile_keys.arena = sum->series_keys.arena = &sum->arena;
    if (intern_target_init(&sum->target, &sum->arena, &err) != STATUS_OK) {
        sum_free(sum);
        return NULL;
    }
    return sum;
}

void sum_free(struct sum *sum)
{
    if (sum == NULL) {
        return;
    }
    VECTOR_FOR_EACH (series, sum->series) {
        sum_discard(sum, &(*series)->pieces);
    }
    arena_deinit(&sum->arena);
    free(sum);
}

static void addend_free(struct sum *sum, struct addend *addend)
{
    meter_refund(sum->arena.meter, addend_size(addend->len));
    free(addend);
}

void sum_discard(struct sum *sum, struct list *addends)
{
    for (struct list *member; (member = list_pop(addends)) != NULL;) {
        addend_free(sum, ADDEND_OF(member));
    }
}

static void add_terms(const struct addend *addend)
{
    for (uint32_t i = 0; i < addend->len; i++) {
        const struct term *term = &addend->terms[i];

        term->sample->weight = saturating_add(term->sample->weight, term->weight);
    }
}

static void cover_time(struct summed_profile *profile, const struct addend *addend)
{
    struct time_range *covered = profile->covered;

    if (addend->time == 0) {
        profile->untimed_duration = MAX(profile->untimed_duration, addend->duration);
        return;
    }
    covered->start = covered->start != 0 ? MIN(covered->start, addend->time) : addend->time;
    covered->end = MAX(covered->end, saturating_add_u64(addend->time, addend->duration));
}

static void drop_earlier_copy(struct sum *sum, struct list *pieces, const struct addend *piece)
{
    struct list *member = piece->link.prev;

    for (unsigned i = 0; member != pieces && i < MAX_PIECES_SEARCHED; i++, member = member->prev) {
        if (ADDEND_OF(member)->content == piece->content) {
            list_remove(member);
            addend_free(sum, ADDEND_OF(member));
            return;
        }
    }
}

/* As in levels.c: snapshots without a time are in the order of their requests. Profiles of one
 * moment are the pieces of one snapshot, unless they have the same samples. */
static void keep_if_latest(struct sum *sum, struct addend *addend)
{
    struct level_series *series = addend->series;

    if (addend->time < series->time) {
        addend_free(sum, addend);
        return;
    }
    if (addend->time > series->time || (addend->time == 0 && series->commit != sum->commits)) {
        sum_discard(sum, &series->pieces);
    }
    series->time = addend->time;
    series->commit = sum->commits;
    list_append(&series->pieces, &addend->link);
    drop_earlier_copy(sum, &series->pieces, addend);
}

void sum_commit(struct sum *sum, struct list *addends)
{
    sum->commits++;
    for (struct list *member; (member = list_pop(addends)) != NULL;) {
        struct addend *addend = ADDEND_OF(member);

        addend->profile->is_committed = true;
        cover_time(addend->profile, addend);
        if (addend->series != NULL) {
            keep_if_latest(sum, addend);
        } else {
            add_terms(addend);
            addend_free(sum, addend);
        }
    }
}

static void add_up_levels(struct sum *sum)
{
    VECTOR_FOR_EACH (series, sum->series) {
        LIST_FOR_EACH (member, &(*series)->pieces) {
            add_terms(ADDEND_OF(member));
        }
        sum_discard(sum, &(*series)->pieces);
    }
}

static struct profile read_profile(const struct summed_profile *summed, struct arena *arena)
{
    struct profile profile = summed->head;

    profile.time = summed->covered->start;
    profile.duration = MAX(summed->covered->end - summed->covered->start, summed->untimed_duration);
    if (!VECTOR_RESERVE(arena, &profile.samples, summed->samples.len)) {
        return profile;
    }
    VECTOR_FOR_EACH (each, summed->samples) {
        const struct summed_sample *sample = *each;

        if (sample->weight != 0) {
            profile.samples.at[profile.samples.len++] =
                (struct sample){.stack = sample->stack,
                                .link = sample->link,
                                .attributes = sample->attributes,
                                .values = {.at = &sample->weight, .len = 1}};
        }
    }
    return profile;
}

static void add_profiles(const struct sum *sum, struct profiles *view)
{
    VECTOR_FOR_EACH (summed, sum->profiles) {
        if (!(*summed)->is_committed) {
            continue;
        }
        struct scope *scope = &view->resources.at[(*summed)->resource].scopes.at[(*summed)->scope];
        struct profile profile = read_profile(*summed, view->arena);

        if (profile.samples.len > 0 || profile.payload.len > 0) {
            (void)VECTOR_APPEND(view->arena, &scope->profiles, profile);
        }
    }
    VECTOR_FOR_EACH (resource, view->resources) {
        KEEP_IF(scope, resource->scopes, scope->profiles.len > 0);
    }
    KEEP_IF(resource, view->resources, resource->scopes.len > 0);
}

enum status sum_read(struct sum *sum, struct profiles *profiles, struct error *err)
{
    struct profiles view;

    add_up_levels(sum);
    SCRATCH_ARENA(scratch, profiles->arena);
    if (profiles_clone(&view, &sum->target.profiles, &scratch, err) != STATUS_OK) {
        return err->status;
    }
    add_profiles(sum, &view);
    if (arena_check(&scratch, err) != STATUS_OK) {
        return err->status;
    }
    return profiles_merge(profiles, &view, err);
}
