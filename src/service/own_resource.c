#include "service/own_resource.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/version.h"
#include "codec/otlp/common.h"
#include "component/setting_values.h"
#include "http/grpc.h"
#include "profile/semconv.h"
#include "telemetry/clock.h"
#include "telemetry/log.h"
#include "telemetry/own_context.h"

struct config_pairs environment_pairs(const char *variable, struct arena *arena)
{
    VECTOR(struct config_pair) pairs = {0};
    struct slice rest = slice_from_string(getenv(variable));
    SCOPED_BUFFER(text, SIZE_MAX, NULL);

    for (struct slice member, name, value; slice_next_field(&rest, ',', &member);) {
        if (slice_cut(member, '=', &name, &value) && slice_trim(name).len > 0) {
            text.len = 0;
            grpc_message_unescape(slice_trim(value), &text);
            (void)VECTOR_APPEND(
                arena, &pairs,
                (struct config_pair){.name = arena_string(arena, slice_trim(name)),
                                     .value = arena_string(arena, buffer_slice(&text))});
        }
    }
    return (struct config_pairs){.at = pairs.at, .len = pairs.len};
}

/* A version 4 UUID, the same for the life of the process. */
static struct slice instance_id(void)
{
    static char id[37];
    uint8_t bytes[16];
    char hex[2 * sizeof bytes + 1];

    if (id[0] == '\0') {
        random_fill(bytes, sizeof bytes);
        bytes[6] = (bytes[6] & 0x0f) | 0x40;
        bytes[8] = (bytes[8] & 0x3f) | 0x80;
        hex_encode(slice_of(bytes, sizeof bytes), hex);
        snprintf(id, sizeof id, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16,
                 hex + 20);
    }
    return slice_from_string(id);
}

static void set_own(struct key_values *list, const char *name, const struct config_any *value,
                    struct config_check *check)
{
    if (name == NULL || name[0] == '\0' || value == NULL) {
        config_reject(check, "resource", "each attribute needs a name and a value");
    } else if (value->kind == ANY_NULL) {
        key_values_remove(list, slice_from_string(name));
    } else {
        key_values_set(config_arena(check), list, slice_from_string(name),
                       value_of_setting(config_arena(check), value));
    }
}

static const struct config_any *member_of(const struct config_any *map, const char *key)
{
    VECTOR_FOR_EACH (member, map->members) {
        if (map->kind == ANY_MAP && strcmp(member->key, key) == 0) {
            return member;
        }
    }
    return NULL;
}

struct key_values own_resource_read(const struct config_any *configured, struct config_check *check)
{
    struct arena *arena = config_arena(check);
    struct key_values own = {0};
    struct key_values inherited =
        check_attributes(check, "resource", environment_pairs("OTEL_RESOURCE_ATTRIBUTES", arena));

    key_values_set(arena, &own, SLICE(KEY_SERVICE_NAME), value_string(SLICE("profrelay")));
    key_values_set(arena, &own, SLICE("service.version"),
                   value_string(slice_from_string(version_number)));
    key_values_set(arena, &own, SLICE(KEY_SERVICE_INSTANCE_ID), value_string(instance_id()));
    VECTOR_FOR_EACH (pair, inherited) {
        key_values_set(arena, &own, pair->key, pair->value);
    }
    if (configured->kind != ANY_MAP && configured->kind != ANY_NULL) {
        config_reject(check, "resource", "expected a map");
        return own;
    }
    VECTOR_FOR_EACH (member, configured->members) {
        if (member->kind != ANY_LIST || strcmp(member->key, "attributes") != 0) {
            set_own(&own, member->key, member, check);
            continue;
        }
        VECTOR_FOR_EACH (pair, member->members) {
            const struct config_any *name = member_of(pair, "name");
            set_own(&own, name != NULL ? name->text : NULL, member_of(pair, "value"), check);
        }
    }
    return own;
}

void own_resource_publish(const struct key_values *attributes)
{
    enum { RESOURCE = 1, EXTRA_ATTRIBUTES };
    struct value key = value_string(SLICE(CONTEXT_RECEIVER_KEY));
    struct key_value extra[] = {
        {.key = SLICE(CONTEXT_SCHEMA_KEY), .value = value_string(SLICE(CONTEXT_SCHEMA))},
        {.key = SLICE(CONTEXT_KEY_MAP_KEY),
         .value = {.kind = VALUE_ARRAY, .array = {.at = &key, .len = 1, .cap = 1}}},
    };
    SCOPED_BUFFER(payload, SIZE_MAX, NULL);
    struct error err;

    otlp_write_resource(&payload, RESOURCE, &(struct resource){.attributes = *attributes});
    otlp_write_key_values(
        &payload, EXTRA_ATTRIBUTES,
        &(struct key_values){.at = extra, .len = ARRAY_LEN(extra), .cap = ARRAY_LEN(extra)});
    if (buffer_check(&payload, &err) != STATUS_OK ||
        process_context_publish(buffer_slice(&payload), &err) != STATUS_OK) {
        log_info(NULL, "Profilers cannot read this process's context.",
                 LOG_STRING("error", err.message));
    }
}
