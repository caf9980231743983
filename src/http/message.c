#include "http/message.h"

#include <ctype.h>

#include <http_parser.h>

struct slice http_header_value(struct http_headers headers, const char *name)
{
    for (size_t i = 0; i < headers.len; i++) {
        if (slice_is(headers.at[i].name, name)) {
            return headers.at[i].value;
        }
    }
    return slice_of(NULL, 0);
}

size_t http_header_count(struct http_headers headers, const char *name)
{
    size_t count = 0;

    for (size_t i = 0; i < headers.len; i++) {
        count += slice_is(headers.at[i].name, name);
    }
    return count;
}

bool http_header_name_valid(struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        uint8_t c = name.data[i];

        if (c == '\0' || (!isalnum(c) && strchr("!#$%&'*+-.^_`|~", c) == NULL)) {
            return false;
        }
    }
    return name.len > 0;
}

bool http_header_value_valid(struct slice value)
{
    for (size_t i = 0; i < value.len; i++) {
        if (iscntrl(value.data[i]) && value.data[i] != '\t') {
            return false;
        }
    }
    return true;
}

bool http_media_type_is(struct slice content_type, const char *type)
{
    return slice_is_nocase(slice_trim(slice_before(content_type, ';')), type);
}

const char *http_status_text(int status)
{
    const char *text = http_status_str((enum http_status)status);

    return text[0] != '<' ? text : "Unknown";
}
