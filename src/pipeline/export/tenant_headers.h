/* A request's tenant is those of its headers that the exporter's own headers are made from. It is
 * kept as text, a line of `name:value` for each, and is empty for a request that has none. */
#ifndef PIPELINE_EXPORT_TENANT_HEADERS_H
#define PIPELINE_EXPORT_TENANT_HEADERS_H

#include "base/buffer.h"
#include "config/schema.h"
#include "profile/model.h"

#define MAX_TENANT_BYTES (8 * KIB)

/* Initialises `tenant`, which the caller frees in any case. A header that came twice or has a
 * control character, or too much text, is STATUS_INVALID. */
MUST_CHECK enum status tenant_headers_select(const struct key_values *metadata,
                                             struct config_strings names, struct buffer *tenant,
                                             struct error *err);

/* Empty if the tenant lacks this header, whose name may be in any case. */
struct slice tenant_headers_find(struct slice tenant, const char *name);

/* Whether the header's name suggests a secret, which may be neither logged nor stored. */
bool header_is_credential(const char *header);

#endif
