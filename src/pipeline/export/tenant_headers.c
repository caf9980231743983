#include "pipeline/export/tenant_headers.h"

#include "http/message.h"

static enum status select_header(const struct key_values *metadata, const char *name,
                                 struct buffer *tenant, struct error *err)
{
    size_t count = 0;

    VECTOR_FOR_EACH (pair, *metadata) {
        if (!slice_is_nocase(pair->key, name)) {
            continue;
        }
        if (++count > 1) {
            return error_set(err, STATUS_INVALID,
                             "the header %s came twice, so the tenant is not clear", name);
        }
        /* HTTP lets no such header in, but a Kafka record's may hold any bytes. */
        if (!http_header_value_valid(pair->value.string)) {
            return error_set(err, STATUS_INVALID, "the header %s has a control character", name);
        }
        if (pair->value.string.len > 0) {
            buffer_append(tenant, pair->key);
            buffer_append_byte(tenant, ':');
            buffer_append(tenant, pair->value.string);
            buffer_append_byte(tenant, '\n');
        }
    }
    return STATUS_OK;
}

enum status tenant_headers_select(const struct key_values *metadata, struct config_strings names,
                                  struct buffer *tenant, struct error *err)
{
    buffer_init(tenant, MAX_TENANT_BYTES, NULL);
    VECTOR_FOR_EACH (name, names) {
        if (select_header(metadata, *name, tenant, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (tenant->failure == STATUS_TOO_LARGE) {
        return error_set(err, STATUS_INVALID,
                         "the headers that name the tenant are over the limit of %zu bytes",
                         (size_t)MAX_TENANT_BYTES);
    }
    return buffer_check(tenant, err);
}

struct slice tenant_headers_find(struct slice tenant, const char *name)
{
    for (struct slice line, key, value; slice_next_field(&tenant, '\n', &line);) {
        if (slice_cut(line, ':', &key, &value) && slice_is_nocase(key, name)) {
            return value;
        }
    }
    return slice_of(NULL, 0);
}

bool header_is_credential(const char *header)
{
    static const char *const words[] = {"auth", "cookie", "credential", "jwt",       "key",
                                        "pass", "secret", "session",    "signature", "token"};

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasestr(header, words[i]) != NULL) {
            return true;
        }
    }
    return false;
}
