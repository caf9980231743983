/* OTTL: each line is compiled as a statement or a condition, and run on one profile. */
#include "base/utf8.h"
#include "codec/format.h"
#include "ottl/ottl.h"
#include "profile/compact/compact.h"
#include "profile/repair/repair.h"
#include "support/fuzz.h"

static const char request[] =
    "{\"resourceProfiles\": [{\"resource\": {\"attributes\": ["
    "{\"key\": \"s\", \"value\": {\"stringValue\": \"Hello w\xc3\xb6rld\"}}],"
    "\"entityRefs\": [{\"type\": \"t\", \"idKeys\": [\"s\"]}]},"
    "\"scopeProfiles\": [{\"profiles\": [{\"sampleType\": {\"typeStrindex\": 1},"
    "\"attributeIndices\": [1], \"samples\": [{\"values\": [7], \"attributeIndices\": [1]}]}]}]}],"
    "\"dictionary\": {\"stringTable\": [\"\", \"cpu\"], \"stackTable\": [{}],"
    "\"attributeTable\": [{}, {\"keyStrindex\": 1, \"value\": {\"intValue\": 1}}]}}";

static void run_lines(struct slice input, struct ottl_pass *pass)
{
    struct arena *arena = pass->profiles->arena;

    for (struct slice line; slice_next_field(&input, '\n', &line);) {
        struct ottl_options options = {.is_statement = true, .routing = true};
        const char *text = arena_string(arena, line);
        struct ottl compiled;
        struct error err;

        if (ottl_compile(text, &options, arena, &compiled, &err) != STATUS_OK) {
            options = (struct ottl_options){.context = OTTL_PROFILE};
            if (ottl_compile(text, &options, arena, &compiled, &err) != STATUS_OK) {
                PROMISE(err.status != STATUS_INVALID || line.len > OTTL_MAX_SIZE ||
                        strstr(err.message, "column") != NULL);
                continue;
            }
        }
        ottl_run(&compiled, pass);
    }
}

static void check_value(const struct value *value, int depth)
{
    PROMISE(value->kind <= VALUE_BYTES);
    PROMISE(utf8_valid(value_as_string(value)));
    if (value->kind == VALUE_ARRAY) {
        PROMISE(depth <= VALUE_MAX_DEPTH);
        VECTOR_FOR_EACH (element, value->array) {
            check_value(element, depth + 1);
        }
    } else if (value->kind == VALUE_MAP) {
        PROMISE(depth <= VALUE_MAX_DEPTH);
        VECTOR_FOR_EACH (pair, value->map) {
            PROMISE(utf8_valid(pair->key));
            PROMISE(key_values_find(&value->map, pair->key) == &pair->value);
            check_value(&pair->value, depth + 1);
        }
    }
}

static void check_model(const struct profiles *profiles, const struct ottl_pass *pass)
{
    const struct sample *sample = pass->profile->samples.at;

    check_value(&(struct value){.kind = VALUE_MAP, .map = pass->resource->attributes}, 0);
    check_value(&(struct value){.kind = VALUE_MAP, .map = pass->scope->attributes}, 0);
    VECTOR_FOR_EACH (attribute, profiles->dictionary.attributes) {
        check_value(&attribute->value, 1);
    }
    VECTOR_FOR_EACH (string, profiles->dictionary.strings) {
        PROMISE(utf8_valid(*string));
    }
    PROMISE(profile_weight(pass->profile) == 7);
    PROMISE(profiles_find_attribute(profiles, sample->attributes, SLICE("cpu"))->integer == 1);
}

void fuzz_one(struct slice input)
{
    struct findings findings = {0};
    struct profile_cursor at = {0};
    struct key_values headers = {0};
    struct profiles profiles;
    struct ottl_pass pass;
    struct arena arena;
    struct error err;

    arena_init(&arena, 4 * MIB, &fuzz_meter);
    PROMISE_OK(profiles_decode(slice_from_string(request),
                               &(struct decode_options){.format = &json_format}, &arena, &profiles,
                               &findings, &err),
               &err);
    PROMISE_OK(profiles_repair(&profiles, &findings, &err), &err);
    PROMISE(profiles_next(&profiles, &at));
    key_values_set(&arena, &headers, SLICE("x-team"), value_string(SLICE("red")));

    ottl_pass_begin(&pass, &profiles, headers, SLICE("127.0.0.1"));
    pass.resource = at.resource;
    pass.scope = at.scope;
    pass.profile = at.profile;
    run_lines(input, &pass);
    if (ottl_pass_end(&pass, false, &err) == STATUS_OK &&
        profiles_compact(&profiles, &err) == STATUS_OK) {
        check_model(&profiles, &pass);
    }
    arena_deinit(&arena);
}
