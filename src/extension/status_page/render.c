#include "extension/status_page/render.h"

#include "base/json_write.h"
#include "base/text.h"
#include "profile/compact/compact.h"
#include "telemetry/clock.h"
#include "transform/drop_frames.h"
#include "transform/levels.h"
#include "transform/merge.h"

/* A pprof download, before it is compressed, may be this many times the cap on what is kept. Real
 * profiles stay far below it. */
enum { PPROF_MAX_GROWTH = 4 };
#define PPROF_LEAST_LIMIT (64 * MIB)

static enum status parse_service(struct slice text, struct render_query *query, struct error *err)
{
    for (query->service_len = 0; text.len > 0; query->service_len++) {
        if (query->service_len == sizeof query->service) {
            return error_set(err, STATUS_MALFORMED, "service is longer than %d bytes",
                             FLAME_MAX_SERVICE);
        }
        uint8_t *byte = &query->service[query->service_len];
        bool escaped = text.data[0] == '%';

        *byte = text.data[0] == '+' ? ' ' : text.data[0];
        if (escaped && !hex_decode(slice_head(slice_skip(text, 1), 2), byte, 1)) {
            return error_set(err, STATUS_MALFORMED, "service has a %% without two hex digits");
        }
        text = slice_skip(text, escaped ? 3 : 1);
    }
    return STATUS_OK;
}

enum status render_query_parse(struct slice text, struct render_query *query, struct error *err)
{
    for (struct slice field; slice_next_field(&text, '&', &field);) {
        if (slice_is(field, "latest=true") || slice_is(field, "latest=false")) {
            query->latest = slice_is(field, "latest=true");
        } else if (!slice_strip_prefix(&field, "service=")) {
            return error_set(err, STATUS_MALFORMED,
                             "the parameters are service=NAME and latest=true");
        } else if (parse_service(field, query, err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

/* One stored request, while it is being rendered. */
struct part {
    const struct stored_profile *kept;
    uint32_t noted;     /* Its number among the levels. */
    struct arena arena; /* A merged model points into it, and a flame graph does not. */
};

struct render {
    const struct render_query *query;
    size_t pprof_limit;
    struct arena arena;
    struct text_set services; /* Of all requests, chosen or not. */
    uint64_t requests, oldest, newest;
    struct levels levels;
    struct changes changes;
    struct flame flame;
    struct profiles merged;
};

static void note_services(struct render *render, const struct profiles *profiles)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        struct slice service = flame_service_name(resource);

        if (text_set_find(&render->services, service) == INDEX_NONE) {
            text_set_add(&render->services, arena_copy(&render->arena, service));
        }
    }
}

static void choose_resources(const struct render_query *query, struct profiles *profiles)
{
    struct slice wanted = slice_of(query->service, query->service_len);
    uint32_t chosen = 0;

    VECTOR_FOR_EACH (resource, profiles->resources) {
        if (wanted.len == 0 || slice_equal(flame_service_name(resource), wanted)) {
            profiles->resources.at[chosen++] = *resource;
        }
    }
    profiles->resources.len = chosen;
}

static enum status read_part(struct part *part, struct profiles *profiles, struct error *err)
{
    static const struct decode_options ours = {.format = &protobuf_format,
                                               .revision = REVISION_CURRENT};
    struct findings findings = {0};

    return profiles_read(buffer_slice(&part->kept->bytes), &ours, &part->arena, profiles, &findings,
                         err);
}

static enum status note_levels(struct render *render, struct part *part, struct error *err)
{
    struct profiles profiles;

    if (read_part(part, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    choose_resources(render->query, &profiles);
    part->noted = levels_note(&render->levels, &profiles, part->kept->sender);
    arena_deinit(&part->arena);
    return arena_check(&render->arena, err);
}

static enum status add_part(struct render *render, struct part *part, struct error *err)
{
    const struct render_query *query = render->query;
    struct profiles profiles;

    if (read_part(part, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    note_services(render, &profiles);
    choose_resources(query, &profiles);
    if (profiles.resources.len == 0 || (query->latest && render->requests > 0)) {
        arena_deinit(&part->arena);
        return STATUS_OK;
    }
    render->requests++;
    render->oldest = part->kept->arrival;
    render->newest = MAX(render->newest, part->kept->arrival);
    if (query->latest) {
        part->noted = levels_note(&render->levels, &profiles, part->kept->sender);
    }
    if (arena_check(&render->arena, err) != STATUS_OK) {
        return err->status;
    }
    levels_drop_earlier(&render->levels, part->noted, &profiles, &render->changes);
    if (query->kind != RENDER_FLAME) {
        return profiles_merge(&render->merged, &profiles, err);
    }
    if (profiles_drop_frames(&profiles, &render->changes, err) != STATUS_OK ||
        flame_add(&render->flame, FLAME_SHOWN, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    arena_deinit(&part->arena);
    return STATUS_OK;
}

static enum status add_parts(struct render *render, struct part *parts, uint32_t count,
                             struct error *err)
{
    for (uint32_t i = 0; i < count && !render->query->latest; i++) {
        if (parts[i].kept->has_levels && note_levels(render, &parts[i], err) != STATUS_OK) {
            return err->status;
        }
    }
    /* Newest first, so that a limit cuts the oldest stacks. */
    for (uint32_t i = count; i-- > 0;) {
        if (add_part(render, &parts[i], err) != STATUS_OK) {
            return err->status;
        }
    }
    return arena_check(&render->arena, err);
}

static void write_flame(const struct render *render, struct json_writer *out)
{
    json_put_open(out, NULL, '{');
    json_put_count(out, "requests", render->requests);
    json_put_count(out, "oldest", render->oldest / MILLISECOND);
    json_put_count(out, "newest", render->newest / MILLISECOND);
    json_put_open(out, "services", '[');
    VECTOR_FOR_EACH (service, render->services) {
        json_put_text(out, NULL, *service);
    }
    json_put_close(out, ']');
    json_put_open(out, "flame", '{');
    flame_write_members(&render->flame, out);
    json_put_close(out, '}');
    json_put_close(out, '}');
}

/* pprof's own tools write it gzipped, and some of its readers take nothing else. */
static enum status write_pprof(struct render *render, struct buffer *out, struct error *err)
{
    const struct encode_options options = {.format = &pprof_format};
    struct buffer plain;

    if (profiles_differ_in_drop_frames(&render->merged) &&
        profiles_drop_frames(&render->merged, &render->changes, err) != STATUS_OK) {
        return err->status;
    }
    buffer_init(&plain, MIN(out->limit, render->pprof_limit), out->meter);
    enum status status =
        profiles_encode(&render->merged, &options, &plain, &render->changes, err) == STATUS_OK
            ? compression_deflate(COMPRESSION_GZIP, 0, buffer_slice(&plain), out, err)
            : err->status;
    buffer_deinit(&plain);
    return status;
}

static enum status write_result(struct render *render, struct buffer *out, struct error *err)
{
    const struct encode_options otlp = {.format = &protobuf_format};

    if (render->query->kind == RENDER_FLAME) {
        write_flame(render, &(struct json_writer){.out = out});
        return buffer_check(out, err);
    }
    if (render->requests == 0) {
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
    enum status status = add_parts(render, parts, list.len, err) == STATUS_OK
                             ? write_result(render, out, err)
                             : err->status;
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
                            .services.arena = &render.arena};

    arena_init(&render.arena, out->limit, out->meter);
    levels_init(&render.levels, &render.arena);
    flame_init(&render.flame, &render.arena, false);
    struct stored_list list = profile_store_take(store, clock_steady(), &render.arena);
    enum status status = write_list(&render, list, out, err);

    VECTOR_FOR_EACH (kept, list) {
        stored_profile_unref(*kept);
    }
    arena_deinit(&render.arena);
    return status;
}
