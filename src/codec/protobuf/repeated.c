#include "codec/protobuf/repeated.h"

void repeated_read_indices(const struct wire *wire, const struct wire_field *field,
                           struct arena *arena, struct index_list *list)
{
    struct wire varints = wire_varints(wire, field);
    struct slice run = slice_of(varints.at, (size_t)(varints.end - varints.at));
    size_t room = run.len < VARINTS_BLOCK ? run.len : varints_count(run) + VARINTS_BLOCK;

    if (run.len == 0 || !LIST_RESERVE(arena, list, room)) {
        return;
    }
    uint32_t *end = varints_read(run, list->at + list->len);

    if (end != NULL) {
        list->len = (uint32_t)(end - list->at);
    } else {
        wire_fail(wire->fault, field->start, "a packed varint is cut short or too long");
    }
}

void repeated_read_varints(const struct wire *wire, const struct wire_field *field,
                           struct arena *arena, struct number_list *list)
{
    size_t count = field->type == WIRE_BYTES ? varints_count(wire_bytes(wire, field)) : 1;
    struct wire run = wire_varints(wire, field);

    if (run.at == run.end || !LIST_RESERVE(arena, list, count)) {
        return;
    }
    uint64_t *values = list->at + list->len;
    const uint8_t *at = run.at;

    /* The last varints may be read with what follows them in the message. */
    for (size_t i = 0; i < count && at != NULL; i++) {
        at = varint_read_wide(at, wire->end, &values[i]);
    }
    if (at == run.end) {
        list->len += (uint32_t)count;
    } else {
        wire_fail(wire->fault, field->start, "a packed varint is cut short or too long");
    }
}

void repeated_read_fixed64(const struct wire *wire, const struct wire_field *field,
                           struct arena *arena, struct number_list *list)
{
    struct slice run = field->type == WIRE_FIXED64 ? slice_of(field->data, sizeof(uint64_t))
                                                   : wire_bytes(wire, field);
    size_t count = run.len / sizeof(uint64_t);

    if (run.len % sizeof(uint64_t) != 0) {
        wire_fail(wire->fault, field->start, "a packed fixed64 is cut short");
    } else if (count > 0 && LIST_RESERVE(arena, list, count)) {
        copy_le64(list->at + list->len, run.data, count);
        list->len += (uint32_t)count;
    }
}
