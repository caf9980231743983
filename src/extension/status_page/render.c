#include "extension/status_page/render.h"

#include "base/json_write.h"
#include "extension/status_page/choices.h"
#include "profile/compact/compact.h"
#include "profile/default_type.h"
#include "telemetry/clock.h"
#include "transform/drop_frames.h"
#include "transform/levels.h"
#include "transform/merge.h"
#include "transform/prune.h"

/* A pprof download, before it is compressed, may be this many times the cap on what is kept. Real
 * profiles stay far below it. */
enum { PPROF_MAX_GROWTH = 4 };
#define PPROF_LEAST_LIMIT (64 * MIB)

/* One stored request, while it is being rendered. */
struct part {
    const struct stored_profile *kept;
    uint32_t noted;     /* Its number among the levels. */
    struct arena arena; /* A merged model points into it, and a flame graph does not. */
};

/* What has been added for one side. */
struct side {
    enum flame_side number;
    const struct query_side *query;
    uint64_t requests, oldest, newest;
    struct levels levels;
};

struct render {
    const struct render_query *query;
    size_t pprof_limit;
    uint64_t moment;
    struct arena arena;
    struct choices choices;
    struct side sides[FLAME_SIDES];
    struct changes changes;
    struct flame flame;
    struct profiles merged;
};

static void choose_resources(struct profiles *profiles, const struct query_text *wanted,
                             struct slice (*text_of)(const struct resource *resource))
{
    KEEP_IF(resource, profiles->resources,
            wanted->len == 0 || slice_equal(text_of(resource), query_text_slice(wanted)));
}

static void choose_type(struct profiles *profiles, const struct query_text *wanted)
{
    if (wanted->len == 0) {
        return;
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (!profile_has_type(profiles, at.profile, query_text_slice(wanted))) {
            at.profile->samples.len = 0;
        }
    }
    prune_empty_profiles(profiles);
}

/* Leaves only what the side asks for. */
static void choose(const struct render *render, const struct side *side, struct profiles *profiles)
{
    choose_resources(profiles, &render->query->service, flame_service_name);
    choose_resources(profiles, &side->query->version, resource_version);
    choose_type(profiles, &render->query->type);
}

/* Parts come newest first, so with `latest` only those of the first request are wanted. */
static bool is_wanted(const struct render *render, const struct side *side, const struct part *part)
{
    uint64_t arrival = part->kept->arrival;

    return arrival / MILLISECOND >= side->query->from && arrival / MILLISECOND <= side->query->to &&
           (!render->query->latest || side->requests == 0 || arrival == side->newest);
}

static enum status read_part(struct part *part, struct profiles *profiles, struct error *err)
{
    static const struct decode_options ours = {.format = &protobuf_format,
                                               .revision = REVISION_CURRENT};
    struct findings findings = {0};

    return profiles_read(buffer_slice(&part->kept->bytes), &ours, &part->arena, profiles, &findings,
                         err);
}

static enum status note_levels(struct render *render, struct side *side, struct part *part,
                               struct error *err)
{
    struct profiles profiles;

    if (read_part(part, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    choose(render, side, &profiles);
    part->noted = levels_note(&side->levels, &profiles, part->kept->sender);
    arena_deinit(&part->arena);
    return arena_check(&render->arena, err);
}

static enum status add_chosen(struct render *render, struct side *side, struct part *part,
                              struct profiles *profiles, struct error *err)
{
    uint64_t arrival = part->kept->arrival;

    side->requests += arrival != side->oldest;
    side->oldest = arrival;
    side->newest = MAX(side->newest, arrival);
    if (render->query->latest) {
        part->noted = levels_note(&side->levels, profiles, part->kept->sender);
    }
    if (arena_check(&render->arena, err) != STATUS_OK) {
        return err->status;
    }
    levels_drop_earlier(&side->levels, part->noted, profiles, &render->changes);
    if (render->query->kind != RENDER_FLAME) {
        return profiles_merge(&render->merged, profiles, err);
    }
    if (profiles_drop_frames(profiles, &render->changes, err) != STATUS_OK) {
        return err->status;
    }
    return flame_add(&render->flame, side->number, profiles, err);
}

static enum status add_part(struct render *render, struct side *side, struct part *part,
                            struct error *err)
{
    bool is_flame = render->query->kind == RENDER_FLAME;
    bool gathers_choices = is_flame && side->number == FLAME_SHOWN;
    struct profiles profiles;

    if (!gathers_choices && !is_wanted(render, side, part)) {
        return STATUS_OK;
    }
    if (read_part(part, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    if (gathers_choices) {
        choices_add_services(&render->choices, &profiles);
        choose_resources(&profiles, &render->query->service, flame_service_name);
        choices_add_request(&render->choices, &profiles, part->kept->arrival);
    }
    choose(render, side, &profiles);
    bool is_chosen = profiles.resources.len > 0 && is_wanted(render, side, part);
    enum status status = is_chosen ? add_chosen(render, side, part, &profiles, err) : STATUS_OK;

    if (is_flame || !is_chosen) {
        arena_deinit(&part->arena);
    }
    return status;
}

static enum status add_side(struct render *render, enum flame_side number, struct part *parts,
                            uint32_t count, struct error *err)
{
    struct side *side = &render->sides[number];

    *side = (struct side){.number = number, .query = &render->query->sides[number]};
    levels_init(&side->levels, &render->arena);
    for (uint32_t i = 0; i < count && !render->query->latest; i++) {
        if (parts[i].kept->has_levels && is_wanted(render, side, &parts[i]) &&
            note_levels(render, side, &parts[i], err) != STATUS_OK) {
            return err->status;
        }
    }
    /* Newest first, so that a limit cuts the oldest stacks. */
    for (uint32_t i = count; i-- > 0;) {
        if (add_part(render, side, &parts[i], err) != STATUS_OK) {
            return err->status;
        }
    }
    return arena_check(&render->arena, err);
}

static void write_side(const struct side *side, struct json_writer *out)
{
    json_put_count(out, "requests", side->requests);
    json_put_count(out, "oldest", side->oldest / MILLISECOND);
    json_put_count(out, "newest", side->newest / MILLISECOND);
}

static void write_flame(const struct render *render, struct json_writer *out)
{
    json_put_open(out, NULL, '{');
    json_put_count(out, "at", render->moment);
    write_side(&render->sides[FLAME_SHOWN], out);
    if (render->query->compares) {
        json_put_open(out, "base", '{');
        write_side(&render->sides[FLAME_BASE], out);
        json_put_close(out, '}');
    }
    choices_write(&render->choices, out);
    json_put_open(out, "flame", '{');
    flame_write_members(&render->flame, out);
    json_put_close(out, '}');
    json_put_close(out, '}');
}

/* pprof's own tools write it gzipped, and some of its readers take nothing else. */
static enum status write_pprof(struct render *render, struct buffer *out, struct error *err)
{
    const struct encode_options options = {.format = &pprof_format};

    if (profiles_differ_in_drop_frames(&render->merged) &&
        profiles_drop_frames(&render->merged, &render->changes, err) != STATUS_OK) {
        return err->status;
    }
    SCOPED_BUFFER(plain, MIN(out->limit, render->pprof_limit), out->meter);
    return profiles_encode(&render->merged, &options, &plain, &render->changes, err) == STATUS_OK
               ? compression_deflate(COMPRESSION_GZIP, 0, buffer_slice(&plain), out, err)
               : err->status;
}

static enum status write_result(struct render *render, struct buffer *out, struct error *err)
{
    const struct encode_options otlp = {.format = &protobuf_format};

    if (render->query->kind == RENDER_FLAME) {
        write_flame(render, &(struct json_writer){.out = out});
        return buffer_check(out, err);
    }
    uint64_t requests = render->sides[FLAME_SHOWN].requests;

    if (render->query->requests != 0 && requests != render->query->requests) {
        return error_set(err, STATUS_INVALID, "the profiles of that graph are no longer all kept");
    }
    if (requests == 0) {
        return error_set(err, STATUS_INVALID, "no such profile is kept");
    }
    if (profiles_compact(&render->merged, err) != STATUS_OK) {
        return err->status;
    }
    return render->query->kind == RENDER_PPROF
               ? write_pprof(render, out, err)
               : profiles_encode(&render->merged, &otlp, out, &render->changes, err);
}

static enum status write_list(struct render *render, struct stored_list list, struct buffer *out,
                              struct error *err)
{
    struct part *parts = ARENA_ZEROED(&render->arena, struct part, list.len);

    if (parts == NULL || profiles_init(&render->merged, &render->arena, err) != STATUS_OK) {
        return arena_check(&render->arena, err);
    }
    for (uint32_t i = 0; i < list.len; i++) {
        parts[i].kept = list.at[i];
        arena_init_scratch(&parts[i].arena, &render->arena);
    }
    enum status status = add_side(render, FLAME_SHOWN, parts, list.len, err);

    if (status == STATUS_OK && render->query->compares) {
        status = add_side(render, FLAME_BASE, parts, list.len, err);
    }
    if (status == STATUS_OK) {
        status = write_result(render, out, err);
    }
    for (uint32_t i = 0; i < list.len; i++) {
        arena_deinit(&parts[i].arena);
    }
    return status;
}

enum status render_write(struct profile_store *store, const struct render_query *query,
                         struct buffer *out, struct error *err)
{
    struct render render = {.query = query,
                            .pprof_limit =
                                MAX(PPROF_LEAST_LIMIT, PPROF_MAX_GROWTH * store->max_bytes),
                            .moment = query->at};

    arena_init(&render.arena, out->limit, out->meter);
    choices_init(&render.choices, &render.arena);
    flame_init(&render.flame, &render.arena, query->compares);
    struct stored_list list =
        profile_store_take(store, clock_steady(), &render.moment, &render.arena);
    enum status status = write_list(&render, list, out, err);

    VECTOR_FOR_EACH (kept, list) {
        stored_profile_unref(*kept);
    }
    arena_deinit(&render.arena);
    return status;
}
