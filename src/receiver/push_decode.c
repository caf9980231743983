#include "receiver/push_decode.h"

#include "codec/compression/compression.h"
#include "codec/pyroscope/series.h"
#include "profile/semconv.h"
#include "transform/aggregate/intern.h"
#include "transform/attributes.h"
#include "transform/copy.h"
#include "transform/enrich/steps.h"

static enum status take_room(size_t *room, size_t size, struct error *err)
{
    if (size > *room) {
        return error_set(err, STATUS_TOO_LARGE,
                         "the push is larger than max once its profiles are unpacked");
    }
    *room -= size;
    return STATUS_OK;
}

enum status push_inflate(struct slice *bytes, size_t *room, struct arena *arena, struct error *err)
{
    enum compression compression = compression_detect(*bytes);

    if (compression == COMPRESSION_NONE) {
        return take_room(room, bytes->len, err);
    }
    SCOPED_BUFFER(plain, *room, arena->meter);
    enum status status = compression_inflate(compression, *bytes, &plain, err);

    /* What a broken profile inflated to counts too, since it cost the time. */
    *room -= plain.len;
    if (status == STATUS_OK) {
        *bytes = arena_copy(arena, buffer_slice(&plain));
        status = arena_check(arena, err);
    }
    return status;
}

static struct slice label_text(const struct key_values *labels, const char *name)
{
    return value_as_string(key_values_find(labels, slice_from_string(name)));
}

/* Names that start with two underscores are orders to Pyroscope. It keeps the session's id, which
 * tells apart the processes that have the same tags. */
static bool is_resource_label(struct slice name)
{
    return !slice_is(name, "otel.scope.name") && !slice_is(name, "otel.scope.version") &&
           !slice_is(name, LABEL_SERVICE) &&
           (!slice_starts_with(name, "__") || slice_is(name, "__session_id__"));
}

static void describe_resource(struct arena *arena, struct resource *resource,
                              const struct key_values *labels)
{
    struct slice service = label_text(labels, LABEL_SERVICE);

    VECTOR_FOR_EACH (label, *labels) {
        if (is_resource_label(label->key)) {
            key_values_set(arena, &resource->attributes, label->key, label->value);
        }
    }
    if (service.len > 0) {
        key_values_set(arena, &resource->attributes, SLICE(KEY_SERVICE_NAME),
                       value_string(service));
    }
    VECTOR_FOR_EACH (scope, resource->scopes) {
        if (label_text(labels, "otel.scope.name").len > 0) {
            scope->name = label_text(labels, "otel.scope.name");
        }
        if (label_text(labels, "otel.scope.version").len > 0) {
            scope->version = label_text(labels, "otel.scope.version");
        }
    }
}

/* Go's mutex and block profiles have the same sample types, so those get the name as a prefix.
 * Other names are kept for an exporter that has to give them back. */
static void apply_name(struct profiles *profiles, struct profile *profile, struct slice name)
{
    struct slice type = profiles_string(profiles, profile->sample_type.type);

    if ((slice_is(name, "mutex") || slice_is(name, "block")) &&
        (slice_is(type, "contentions") || slice_is(type, "delay"))) {
        profile->sample_type.type =
            profiles_add_string(profiles, arena_printf(profiles->arena, SLICE_FMT "_" SLICE_FMT,
                                                       SLICE_ARG(name), SLICE_ARG(type)));
    } else if (name.len > 0) {
        profile->attributes =
            attributes_set(profiles, profile->attributes,
                           attributes_add(profiles, SLICE(KEY_PYROSCOPE_NAME), value_string(name)));
    }
}

void push_apply_labels(struct profiles *profiles, const struct key_values *labels)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        describe_resource(profiles->arena, resource, labels);
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        apply_name(profiles, at.profile, label_text(labels, LABEL_NAME));
    }
}

/* Older SDKs call a span's id `profile_id`. Where both are in use, a sample might get two. */
static void rename_profile_ids(struct profiles *profiles)
{
    for (uint32_t i = 1; i < profiles->dictionary.attributes.len; i++) {
        if (slice_is(attribute_key(profiles, i), "span_id")) {
            return;
        }
    }
    for (uint32_t i = 1; i < profiles->dictionary.attributes.len; i++) {
        struct attribute *attribute = &profiles->dictionary.attributes.at[i];

        if (slice_is(attribute_key(profiles, i), "profile_id") &&
            value_as_string(&attribute->value).len == 2 * SPAN_ID_LEN) {
            attribute->key = profiles_add_string(profiles, SLICE("span_id"));
        }
    }
}

enum status push_finish(struct profiles *profiles, struct error *err)
{
    /* To the sender, labels are the way to write a link, so these are no additions. */
    struct changes uncounted = {0};

    rename_profile_ids(profiles);
    /* The job repairs the model once more, which sees to the labels' UTF-8 and compacts it. */
    profiles->revision = REVISION_CURRENT;
    profiles->converted = true;
    profiles->cache = NULL;
    return enrich_links(profiles, NULL, &uncounted, err);
}

struct decoder {
    struct intern_target all;
    bool is_lone; /* The push has one profile. */
    struct findings *findings;
    size_t room;
    uint32_t read, left_out;
    struct error first_fault;
};

static struct indices keep_attributes(struct interner *interner, struct indices list)
{
    uint32_t *at = ARENA_ARRAY(interner->target->profiles.arena, uint32_t, list.len);

    for (uint32_t i = 0; at != NULL && i < list.len; i++) {
        at[i] = intern_attribute(interner, list.at[i]);
    }
    return (struct indices){.at = at, .len = at != NULL ? list.len : 0};
}

static struct profile keep_profile(struct interner *interner, const struct profile *profile)
{
    struct arena *arena = interner->target->profiles.arena;
    struct profile kept = {.sample_type = intern_type(interner, profile->sample_type),
                           .time = profile->time,
                           .duration = profile->duration,
                           .period_type = intern_type(interner, profile->period_type),
                           .period = profile->period,
                           .attributes = keep_attributes(interner, profile->attributes),
                           .dropped_attributes = profile->dropped_attributes};
    int64_t *values = ARENA_ARRAY(arena, int64_t, profile->samples.len);

    if (values == NULL || !VECTOR_RESERVE(arena, &kept.samples, profile->samples.len)) {
        return kept;
    }
    VECTOR_FOR_EACH (sample, profile->samples) {
        *values = sample_weight(sample);
        kept.samples.at[kept.samples.len++] =
            (struct sample){.stack = intern_stack(interner, sample->stack),
                            .link = intern_link(interner, sample->link),
                            .attributes = keep_attributes(interner, sample->attributes),
                            .values = {.at = values++, .len = 1}};
    }
    return kept;
}

/* Copies what a pprof profile has, which is one scope. The profiles of a push have most of their
 * frames in common, so that this takes far less memory than to keep each one's model. */
static enum status keep_pprof(struct intern_target *all, const struct profiles *own,
                              struct error *err)
{
    struct arena *arena = all->profiles.arena;
    const struct scope *scope = own->resources.at->scopes.at;
    struct resource *resource = copy_resource(&all->profiles, own->resources.at);
    struct scope *kept = resource != NULL ? copy_scope(&all->profiles, resource, scope) : NULL;
    struct interner interner;

    interner_init(&interner, own, own->arena);
    interner_use(&interner, all);
    if (kept != NULL && own->arena->failure == STATUS_OK) {
        VECTOR_FOR_EACH (pair, kept->attributes) {
            pair->value = value_string(arena_copy(arena, value_as_string(&pair->value)));
        }
        VECTOR_FOR_EACH (profile, scope->profiles) {
            (void)VECTOR_APPEND(arena, &kept->profiles, keep_profile(&interner, profile));
        }
    }
    return arena_check(own->arena, err) == STATUS_OK ? arena_check(arena, err) : err->status;
}

/* Each profile gets its own copy of its series' labels, so each is charged for them. */
static enum status read_pprof(struct decoder *decoder, const struct series *series,
                              struct slice bytes, struct arena *arena, struct error *err)
{
    struct profiles own;
    size_t label_bytes = 0;

    VECTOR_FOR_EACH (label, series->labels) {
        label_bytes += label->key.len + label->value.string.len;
    }
    if (take_room(&decoder->room, label_bytes, err) != STATUS_OK ||
        push_inflate(&bytes, &decoder->room, arena, err) != STATUS_OK ||
        profiles_read(bytes, &(struct decode_options){.format = &pprof_format}, arena, &own,
                      decoder->findings, err) != STATUS_OK) {
        return err->status;
    }
    push_apply_labels(&own, &series->labels);
    decoder->read++;
    if (decoder->is_lone) {
        decoder->all.profiles = own;
        return STATUS_OK;
    }
    return keep_pprof(&decoder->all, &own, err);
}

/* A request may hold the profiles of many services, and a broken one costs only itself. */
static enum status read_series(struct decoder *decoder, const struct series *series, size_t number,
                               struct error *err)
{
    VECTOR_FOR_EACH (pprof, series->pprofs) {
        struct arena *lasting = decoder->all.profiles.arena;
        SCRATCH_ARENA(scratch, lasting);
        struct error fault;

        if (decoder->read + decoder->left_out == PUSH_MAX_PROFILES) {
            return error_set(err, STATUS_TOO_LARGE,
                             "the push has more than the limit of %d profiles", PUSH_MAX_PROFILES);
        }
        if (read_pprof(decoder, series, *pprof, decoder->is_lone ? lasting : &scratch, &fault) ==
            STATUS_OK) {
            continue;
        }
        if (fault.status != STATUS_MALFORMED) {
            *err = fault;
            return err->status;
        }
        struct finding *first = findings_add(decoder->findings, RULE_PUSHED_PROFILE);

        finding_set_path(first, "series[%zu]", number);
        finding_set_message(first, "%s", fault.message);
        if (decoder->left_out++ == 0) {
            decoder->first_fault = fault;
        }
    }
    return STATUS_OK;
}

static enum status decode(struct slice bytes, const struct decode_options *options,
                          struct arena *arena, struct profiles *profiles, struct findings *findings,
                          struct error *err)
{
    const struct push_request *push = options->context;
    struct decoder decoder = {.findings = findings, .room = push->inflated_limit};
    struct series_list list = {0};

    if (intern_target_init(&decoder.all, arena, err) != STATUS_OK ||
        (push->is_json ? series_read_json : series_read_protobuf)(bytes, arena, &list, err) !=
            STATUS_OK) {
        return err->status;
    }
    decoder.all.keeps_addresses = true;
    decoder.is_lone = list.len == 1 && list.at->pprofs.len == 1;
    for (uint32_t i = 0; i < list.len; i++) {
        if (read_series(&decoder, &list.at[i], i, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (decoder.read == 0) {
        return error_set(err, STATUS_MALFORMED, "%s",
                         decoder.left_out > 0 ? decoder.first_fault.message
                                              : "the PushRequest holds no profile");
    }
    *profiles = decoder.all.profiles;
    return push_finish(profiles, err);
}

const struct format_type push_request_format = {.name = "pyroscope", .decode = decode};
