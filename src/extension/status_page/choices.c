#include "extension/status_page/choices.h"

#include "base/number.h"
#include "base/utf8.h"
#include "codec/flamegraph/tree.h"
#include "transform/attributes.h"
#include "transform/levels.h"

/* A request's Profiles of one type share a point, if no more than this many lie between. */
enum { POINTS_SEARCHED = 16 };

void choices_init(struct choices *choices, struct arena *arena)
{
    *choices = (struct choices){
        .arena = arena, .services.arena = arena, .versions.arena = arena, .types.arena = arena};
}

struct slice resource_version(const struct resource *resource)
{
    return utf8_head(resource_text(resource, "service.version"), FLAME_MAX_SERVICE);
}

static void add_text(struct text_set *set, struct slice text)
{
    if (text.len > 0 && text_set_find(set, text) == INDEX_NONE) {
        text_set_add(set, arena_copy(set->arena, text));
    }
}

void choices_add_services(struct choices *choices, const struct profiles *profiles)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        add_text(&choices->services, flame_service_name(resource));
    }
}

static void add_point(struct choices *choices, struct timeline_point point)
{
    for (uint32_t back = 1; back <= MIN(choices->timeline.len, POINTS_SEARCHED); back++) {
        struct timeline_point *known = &choices->timeline.at[choices->timeline.len - back];

        if (known->arrival == point.arrival && known->type == point.type) {
            known->weight = saturating_add(known->weight, point.weight);
            return;
        }
    }
    (void)VECTOR_APPEND(choices->arena, &choices->timeline, point);
}

void choices_add_request(struct choices *choices, const struct profiles *profiles, uint64_t arrival)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        add_text(&choices->versions, resource_version(resource));
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (at.profile->samples.len > 0) {
            add_point(choices, (struct timeline_point){.arrival = arrival,
                                                       .type = totals_add_profile(
                                                           &choices->types, profiles, at.profile),
                                                       .weight = profile_weight(at.profile)});
        }
    }
}

static void write_texts(const char *key, const struct text_set *texts, struct json_writer *out)
{
    json_put_open(out, key, '[');
    VECTOR_FOR_EACH (text, *texts) {
        json_put_text(out, NULL, *text);
    }
    json_put_close(out, ']');
}

void choices_write(const struct choices *choices, struct json_writer *out)
{
    write_texts("services", &choices->services, out);
    write_texts("versions", &choices->versions, out);
    json_put_open(out, "types", '[');
    VECTOR_FOR_EACH (total, choices->types) {
        json_put_open(out, NULL, '{');
        json_put_text(out, "name", total->type);
        json_put_text(out, "unit", total->unit);
        json_put_bool(out, "level", sample_type_is_level(total->type));
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
    json_put_open(out, "timeline", '[');
    VECTOR_FOR_EACH (point, choices->timeline) {
        json_put_open(out, NULL, '{');
        json_put_count(out, "time", point->arrival / MILLISECOND);
        json_put_count(out, "type", point->type);
        json_put_integer(out, "weight", point->weight);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}
