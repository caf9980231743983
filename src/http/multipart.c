#include "http/multipart.h"

#include <stdio.h>

/* Takes `text` up to the first `mark`, and the mark. False, with no change, if there is none. */
static bool take_until(struct slice *text, struct slice mark, struct slice *taken)
{
    const uint8_t *at = text->len > 0 ? memmem(text->data, text->len, mark.data, mark.len) : NULL;

    if (at == NULL) {
        return false;
    }
    *taken = slice_head(*text, (size_t)(at - text->data));
    *text = slice_skip(*text, taken->len + mark.len);
    return true;
}

/* The parameter `name` of a header's value, such as `form-data; name="jfr"`. Empty if absent. */
static struct slice parameter(struct slice header, const char *name)
{
    struct slice key;
    struct slice value;

    while (slice_cut(header, ';', &key, &header) && slice_cut(header, '=', &key, &header)) {
        if (slice_strip_prefix(&header, "\"")) {
            slice_cut(header, '"', &value, &header);
        } else {
            value = slice_trim(slice_before(header, ';'));
        }
        if (slice_is_nocase(slice_trim(key), name)) {
            return value;
        }
    }
    return slice_of(NULL, 0);
}

static struct slice part_name(struct slice headers)
{
    for (struct slice line, name, value; slice_next_field(&headers, '\n', &line);) {
        if (slice_cut(line, ':', &name, &value) && slice_is_nocase(name, "content-disposition")) {
            return parameter(value, "name");
        }
    }
    return slice_of(NULL, 0);
}

enum status multipart_parse(struct slice content_type, struct slice body, struct multipart *form,
                            struct error *err)
{
    struct slice boundary = parameter(content_type, "boundary");
    char delimiter[MULTIPART_MAX_BOUNDARY + sizeof "\r\n--"];
    struct slice preamble;

    if (boundary.len == 0 || boundary.len > MULTIPART_MAX_BOUNDARY) {
        return error_set(err, STATUS_MALFORMED,
                         "the content type needs a boundary of 1 to %d characters",
                         MULTIPART_MAX_BOUNDARY);
    }
    snprintf(delimiter, sizeof delimiter, "\r\n--" SLICE_FMT, SLICE_ARG(boundary));
    /* The first delimiter may start the body, and then has no line break before it. */
    if (!slice_strip_prefix(&body, delimiter + 2) &&
        !take_until(&body, slice_from_string(delimiter), &preamble)) {
        return error_set(err, STATUS_MALFORMED, "the multipart body lacks its boundary");
    }
    for (form->len = 0; !slice_starts_with(body, "--"); form->len++) {
        struct slice content;
        struct slice headers;

        if (form->len == MULTIPART_MAX_PARTS) {
            return error_set(err, STATUS_MALFORMED, "the multipart body has more than %d parts",
                             MULTIPART_MAX_PARTS);
        }
        if (!take_until(&body, slice_from_string(delimiter), &content)) {
            return error_set(err, STATUS_MALFORMED,
                             "the multipart body ends before its closing boundary");
        }
        if (!take_until(&content, SLICE("\r\n\r\n"), &headers)) {
            return error_set(err, STATUS_MALFORMED,
                             "part %zu of the multipart body has no empty line after its headers",
                             form->len + 1);
        }
        form->at[form->len] =
            (struct multipart_part){.name = part_name(headers), .content = content};
    }
    return STATUS_OK;
}

const struct slice *multipart_find(const struct multipart *form, const char *name)
{
    for (size_t i = 0; i < form->len; i++) {
        if (slice_is(form->at[i].name, name)) {
            return &form->at[i].content;
        }
    }
    return NULL;
}
