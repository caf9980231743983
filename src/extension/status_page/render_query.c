#include "extension/status_page/render_query.h"

#include "base/text.h"

static enum status parse_text(struct slice value, struct query_text *text, struct error *err)
{
    for (text->len = 0; value.len > 0; text->len++) {
        if (text->len == sizeof text->bytes) {
            return error_set(err, STATUS_MALFORMED, "it is longer than %zu bytes", text->len);
        }
        uint8_t *byte = &text->bytes[text->len];
        bool escaped = value.data[0] == '%';

        *byte = value.data[0] == '+' ? ' ' : value.data[0];
        if (escaped && !hex_decode(slice_head(slice_skip(value, 1), 2), byte, 1)) {
            return error_set(err, STATUS_MALFORMED, "it has a %% without two hex digits");
        }
        value = slice_skip(value, escaped ? 3 : 1);
    }
    return STATUS_OK;
}

static enum status parse_number(struct slice value, uint64_t *number, struct error *err)
{
    return slice_to_u64(value, number)
               ? STATUS_OK
               : error_set(err, STATUS_MALFORMED, "it is not a whole number");
}

static enum status parse_side(struct slice name, struct slice value, struct query_side *side,
                              struct error *err)
{
    if (slice_is(name, "from")) {
        return parse_number(value, &side->from, err);
    }
    if (slice_is(name, "to")) {
        return parse_number(value, &side->to, err);
    }
    if (slice_is(name, "version")) {
        return parse_text(value, &side->version, err);
    }
    return error_set(
        err, STATUS_MALFORMED,
        "the parameters are service, type, version, from, to, latest, at and requests, "
        "and for a graph base_version, base_from and base_to");
}

static enum status parse_parameter(struct slice name, struct slice value,
                                   struct render_query *query, struct error *err)
{
    if (slice_is(name, "service")) {
        return parse_text(value, &query->service, err);
    }
    if (slice_is(name, "type")) {
        return parse_text(value, &query->type, err);
    }
    if (slice_is(name, "at")) {
        return parse_number(value, &query->at, err);
    }
    if (slice_is(name, "requests")) {
        return parse_number(value, &query->requests, err);
    }
    if (slice_is(name, "latest")) {
        query->latest = slice_is(value, "true");
        return query->latest || slice_is(value, "false")
                   ? STATUS_OK
                   : error_set(err, STATUS_MALFORMED, "it is neither true nor false");
    }
    bool is_base = query->kind == RENDER_FLAME && slice_strip_prefix(&name, "base_");

    query->compares |= is_base;
    return parse_side(name, value, &query->sides[is_base ? FLAME_BASE : FLAME_SHOWN], err);
}

enum status render_query_parse(enum render_kind kind, struct slice text, struct render_query *query,
                               struct error *err)
{
    *query = (struct render_query){.kind = kind, .sides = {{.to = UINT64_MAX}, {.to = UINT64_MAX}}};
    for (struct slice field; slice_next_field(&text, '&', &field);) {
        struct slice name;
        struct slice value;

        slice_cut(field, '=', &name, &value);
        if (parse_parameter(name, value, query, err) != STATUS_OK) {
            return error_prefix(err, SLICE_FMT, SLICE_ARG(slice_head(name, 32)));
        }
    }
    return STATUS_OK;
}
