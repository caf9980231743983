#include "processor/aggregate/staging.h"

#include <stdlib.h>

#include "base/text_set.h"
#include "processor/aggregate/metrics.h"
#include "profile/semconv.h"
#include "telemetry/clock.h"
#include "transform/attributes.h"
#include "transform/size.h"

/* A receipt, its reference, and the stored request beside its headers. */
enum { RECEIPT_BYTES = 256 };

struct staged_part {
    struct group *group;
    struct list addends;
    struct receipt_ref *ref;
    uint64_t samples;
    bool is_spent; /* The group has run out of memory. */
};

/* The positions of each service's resources. */
struct services {
    struct text_set names;
    VECTOR(struct index_list) resources;
};

static void list_services(const struct profiles *profiles, struct arena *scratch,
                          struct services *services)
{
    *services = (struct services){.names.arena = scratch};
    for (uint32_t i = 0; i < profiles->resources.len; i++) {
        uint32_t number = text_set_add(&services->names,
                                       resource_text(&profiles->resources.at[i], KEY_SERVICE_NAME));

        if (number == services->resources.len &&
            VECTOR_PUSH(scratch, &services->resources) == NULL) {
            return;
        }
        (void)VECTOR_APPEND(scratch, &services->resources.at[number], i);
    }
}

static uint64_t count_samples(const struct profiles *profiles, struct indices resources)
{
    uint64_t count = 0;

    VECTOR_FOR_EACH (index, resources) {
        VECTOR_FOR_EACH (scope, profiles->resources.at[*index].scopes) {
            VECTOR_FOR_EACH (profile, scope->profiles) {
                count += profile->samples.len;
            }
        }
    }
    return count;
}

static enum status stage_part(struct staged_part *part, struct sum_input *input,
                              struct indices resources, struct error *err)
{
    struct group *group = part->group;

    pthread_mutex_lock(&group->staging);
    if (group->sum == NULL) {
        group->sum = sum_new(&group->meter);
    }
    enum status status = group->sum != NULL
                             ? sum_stage(group->sum, input, resources, &part->addends, err)
                             : error_memory(err, STATUS_NO_MEMORY);

    pthread_mutex_unlock(&group->staging);
    part->is_spent = status != STATUS_OK;
    part->samples = count_samples(input->profiles, resources);
    return status;
}

static enum status track_part(struct staged_part *part, const struct origin *origin,
                              struct error *err)
{
    size_t bytes = RECEIPT_BYTES + origin->headers.len;
    enum status status = meter_charge(&part->group->meter, bytes);

    part->ref = status == STATUS_OK ? malloc(sizeof *part->ref) : NULL;
    if (part->ref == NULL) {
        meter_refund(&part->group->meter, status == STATUS_OK ? bytes : 0);
        part->is_spent = true;
        return error_memory(err, STATUS_NO_MEMORY);
    }
    part->ref->bytes = bytes;
    return STATUS_OK;
}

static enum status stage_services(struct staging *staging, const struct origin *origin,
                                  struct sum_input *input, struct error *err)
{
    struct services services;

    list_services(input->profiles, input->scratch, &services);
    if (sum_input_prepare(input, err) != STATUS_OK) {
        return err->status;
    }
    staging->parts = calloc(services.names.len + 1, sizeof *staging->parts);
    if (staging->parts == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    for (uint32_t i = 0; i < services.names.len; i++) {
        struct staged_part *part = &staging->parts[i];

        if (windows_enter(staging->aggregator, origin, services.names.at[i], &part->group, err) !=
            STATUS_OK) {
            return err->status;
        }
        staging->part_count++;
        list_init(&part->addends);
        if (staging->receipt != NULL && track_part(part, origin, err) != STATUS_OK) {
            return err->status;
        }
        if (stage_part(part, input, INDICES_OF(services.resources.at[i]), err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

enum status staging_begin(struct staging *staging, const struct origin *origin,
                          const struct profiles *profiles, bool is_tracked, struct changes *changes,
                          struct error *err)
{
    struct arena scratch;
    struct sum_input input = {.profiles = profiles,
                              .rules = &staging->aggregator->rules,
                              .sender = origin->sender,
                              .now = clock_wall(),
                              .changes = changes,
                              .scratch = &scratch};
    size_t held_before = staging->aggregator->held_bytes;

    if (!windows_have_room(staging->aggregator)) {
        return error_set(err, STATUS_UNAVAILABLE,
                         "the aggregated data that waits for the exporters fills its memory");
    }
    if (is_tracked) {
        staging->receipt = calloc(1, sizeof *staging->receipt);
        if (staging->receipt == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        staging->receipt->pending = 1;
    }
    staging->in = (struct volume){.samples = profiles_sample_count(profiles),
                                  .bytes = size_of_request(profiles)};
    /* Not the worker's meter, which may wait for another worker that waits for a group's lock. */
    arena_init(&scratch, SIZE_MAX, &staging->aggregator->account.meter);
    enum status status = stage_services(staging, origin, &input, err);

    arena_deinit(&scratch);
    /* It may fit once what is held has left. */
    return status == STATUS_TOO_LARGE && held_before > 0 ? error_memory(err, STATUS_NO_MEMORY)
                                                         : status;
}

static void commit_part(struct staging *staging, struct staged_part *part, uint64_t bytes)
{
    struct group *group = part->group;

    sum_commit(group->sum, &part->addends);
    group->in.samples += part->samples;
    group->in.bytes += bytes;
    if (part->ref != NULL) {
        part->ref->receipt = staging->receipt;
        staging->receipt->pending++;
        list_append(&group->receipts, &part->ref->link);
        group->shares_stored |= staging->receipt->stored != NULL && staging->part_count > 1;
        part->ref = NULL;
    } else {
        group->unkept += MAX(part->samples, 1); /* An original payload counts too. */
    }
}

static void leave_groups(struct staging *staging)
{
    for (uint32_t i = 0; i < staging->part_count; i++) {
        struct staged_part *part = &staging->parts[i];

        /* Without addends the group may have no sum, or be about to get one on another thread. */
        if (!list_empty(&part->addends)) {
            sum_discard(part->group->sum, &part->addends);
        }
        if (part->ref != NULL) {
            meter_refund(&part->group->meter, part->ref->bytes);
            free(part->ref);
        }
        windows_leave(part->group, part->is_spent);
    }
    free(staging->parts);
    staging->parts = NULL;
    staging->part_count = 0;
}

void staging_commit(struct staging *staging, bool was_observed)
{
    struct aggregator *aggregator = staging->aggregator;
    struct volume left = staging->in;

    /* The services share a dictionary, so each gets the bytes in proportion to its samples. */
    for (uint32_t i = 0; i < staging->part_count; i++) {
        struct staged_part *part = &staging->parts[i];
        uint64_t bytes = left.samples > 0 ? left.bytes * part->samples / left.samples : left.bytes;

        commit_part(staging, part, bytes);
        part->group->window->was_observed |= was_observed;
        left.samples -= part->samples;
        left.bytes -= bytes;
    }
    if (staging->receipt != NULL && staging->receipt->stored != NULL) {
        aggregator->open_stored_bytes += staging->receipt->stored->record.body_len;
    }
    aggregate_count_taken(aggregator, staging->in);
    leave_groups(staging);
}

void staging_end(struct staging *staging)
{
    leave_groups(staging);
    if (staging->receipt != NULL) {
        receipt_unref(staging->aggregator, staging->receipt);
        staging->receipt = NULL;
    }
    windows_review(staging->aggregator);
}
