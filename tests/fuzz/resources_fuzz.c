/* The resources of traces, metrics and logs, as protobuf and as JSON. */
#include "codec/otlp/resources.h"
#include "codec/otlp_json/resources.h"
#include "profile/repair/repair.h"
#include "support/fuzz.h"

#define MEMBER "resourceSpans"

static enum status read_request(struct slice bytes, bool is_json, struct arena *arena,
                                struct profiles *model, struct error *err)
{
    struct findings findings = {0};
    enum status status = is_json ? otlp_json_resources_decode(bytes, MEMBER, arena, model, err)
                                 : otlp_resources_decode(bytes, arena, model, err);

    return status == STATUS_OK ? profiles_repair(model, &findings, err) : status;
}

static struct slice write_request(const struct profiles *model, bool is_json)
{
    struct buffer out;
    struct error err;

    buffer_init(&out, SIZE_MAX, &fuzz_meter);
    if (is_json) {
        otlp_json_resources_encode(model, MEMBER, &out);
    } else {
        otlp_resources_encode(model, &out);
    }
    PROMISE_OK(buffer_check(&out, &err), &err);
    struct slice bytes = arena_copy(model->arena, buffer_slice(&out));

    buffer_deinit(&out);
    return bytes;
}

static void check_resource(const struct resource *first, const struct resource *again)
{
    PROMISE(again->attributes.len == first->attributes.len);
    PROMISE(again->entity_refs.len == first->entity_refs.len);
    PROMISE(again->dropped_attributes == first->dropped_attributes);
    PROMISE(slice_equal(again->schema_url, first->schema_url));
    for (uint32_t i = 0; i < first->attributes.len; i++) {
        PROMISE(slice_equal(again->attributes.at[i].key, first->attributes.at[i].key));
        PROMISE(again->attributes.at[i].value.kind == first->attributes.at[i].value.kind);
    }
}

static void check_round_trip(struct slice input, bool is_json)
{
    struct profiles first, again;
    struct arena arena;
    struct error err;

    arena_init(&arena, SIZE_MAX, &fuzz_meter);
    if (read_request(input, is_json, &arena, &first, &err) == STATUS_OK) {
        struct slice written = write_request(&first, is_json);

        PROMISE_OK(read_request(written, is_json, &arena, &again, &err), &err);
        PROMISE(again.resources.len == first.resources.len);
        for (uint32_t i = 0; i < first.resources.len; i++) {
            check_resource(&first.resources.at[i], &again.resources.at[i]);
        }
        PROMISE(slice_equal(write_request(&again, is_json), written));
    }
    arena_deinit(&arena);
}

void fuzz_one(struct slice input)
{
    check_round_trip(input, false);
    check_round_trip(input, true);
}
