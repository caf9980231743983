#include "codec/pyroscope/series.h"

#include "base/text.h"
#include "codec/json/document.h"
#include "codec/protobuf/read.h"

/* The field numbers of push.proto. */
enum { REQUEST_SERIES = 1 };
enum { SERIES_LABELS = 1, SERIES_SAMPLES };
enum { LABEL_NAME = 1, LABEL_VALUE };
enum { SAMPLE_RAW_PROFILE = 1 };

static enum status add_label(struct arena *arena, struct key_values *labels, struct slice name,
                             struct slice value, struct error *err)
{
    if (name.len == 0) {
        return error_set(err, STATUS_MALFORMED, "a label has no name");
    }
    if (value.len > 0) {
        key_values_set(arena, labels, name, value_string(value));
    }
    if (labels->len > SERIES_MAX_LABELS) {
        return error_set(err, STATUS_MALFORMED, "there are more than the limit of %d labels",
                         SERIES_MAX_LABELS);
    }
    return STATUS_OK;
}

enum status series_parse_name(struct slice name, struct arena *arena, struct slice *application,
                              struct key_values *labels, struct error *err)
{
    struct slice tags;

    if (slice_cut(slice_trim(name), '{', application, &tags) && !slice_strip_suffix(&tags, "}")) {
        return error_set(err, STATUS_MALFORMED, "the tags do not end with \"}\"");
    }
    *application = slice_trim(*application);
    for (struct slice tag, key, value; slice_next_field(&tags, ',', &tag);) {
        if (slice_trim(tag).len == 0) {
            continue;
        }
        if (!slice_cut(tag, '=', &key, &value)) {
            return error_set(err, STATUS_MALFORMED, "a tag is not KEY=VALUE");
        }
        if (add_label(arena, labels, slice_trim(key), slice_trim(value), err) != STATUS_OK) {
            return err->status;
        }
    }
    return arena_check(arena, err);
}

static struct slice field_bytes(struct wire message, uint32_t number)
{
    struct slice bytes = {0};

    for (struct wire_field field; wire_next(&message, &field);) {
        bytes = field.number == number ? wire_bytes(&message, &field) : bytes;
    }
    return bytes;
}

static enum status read_series(struct wire wire, struct arena *arena, struct series_list *list,
                               struct error *err)
{
    struct series series = {0};

    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == SERIES_SAMPLES) {
            struct slice pprof = field_bytes(wire_message(&wire, &field), SAMPLE_RAW_PROFILE);

            (void)VECTOR_APPEND(arena, &series.pprofs, pprof);
        } else if (field.number == SERIES_LABELS) {
            struct wire label = wire_message(&wire, &field);

            if (add_label(arena, &series.labels, field_bytes(label, LABEL_NAME),
                          field_bytes(label, LABEL_VALUE), err) != STATUS_OK) {
                return err->status;
            }
        }
    }
    (void)VECTOR_APPEND(arena, list, series);
    return arena_check(arena, err);
}

enum status series_read_protobuf(struct slice request, struct arena *arena,
                                 struct series_list *list, struct error *err)
{
    struct wire_fault fault = {0};
    struct wire wire = wire_open(request, &fault);
    enum status status = STATUS_OK;

    for (struct wire_field field; status == STATUS_OK && wire_next(&wire, &field);) {
        if (field.number == REQUEST_SERIES) {
            status = read_series(wire_message(&wire, &field), arena, list, err);
        }
    }
    return wire_check(&fault, request, err) != STATUS_OK ? error_prefix(err, "not a PushRequest")
                                                         : status;
}

static enum status read_json_series(struct json_node *object, struct arena *arena,
                                    struct series_list *list, struct error *err)
{
    struct series series = {0};

    JSON_FOR_EACH (label, json_node_member(object, "labels")) {
        if (add_label(arena, &series.labels, json_node_text(json_node_member(label, "name")),
                      json_node_text(json_node_member(label, "value")), err) != STATUS_OK) {
            return err->status;
        }
    }
    JSON_FOR_EACH (sample, json_node_member(object, "samples")) {
        struct slice text = json_node_text(json_node_member(sample, "rawProfile"));
        uint8_t *bytes = arena_alloc(arena, text.len);
        size_t len = 0;

        if (bytes != NULL && !base64_decode(text, bytes, &len)) {
            return error_set(err, STATUS_MALFORMED, "a rawProfile is not base64");
        }
        (void)VECTOR_APPEND(arena, &series.pprofs, slice_of(bytes, len));
    }
    (void)VECTOR_APPEND(arena, list, series);
    return arena_check(arena, err);
}

enum status series_read_json(struct slice request, struct arena *arena, struct series_list *list,
                             struct error *err)
{
    struct json_tree tree;
    enum status status = json_parse(request, true, arena, &tree, err);

    JSON_FOR_EACH (series, status == STATUS_OK ? json_node_member(tree.root, "series") : NULL) {
        if ((status = read_json_series(series, arena, list, err)) != STATUS_OK) {
            break;
        }
    }
    json_tree_deinit(&tree);
    return status;
}
