/* Checks that the headers which name tenants can reach the exporters and connectors that read them.
 */
#ifndef SERVICE_TENANT_SOURCES_H
#define SERVICE_TENANT_SOURCES_H

#include "config/decode.h"
#include "pipeline/graph_settings.h"

/* For each exporter whose authenticator reads `from_context`, and each connector that routes by a
 * header: refuses it if all the listeners that lead to it lack `include_metadata`, and warns if
 * some do, since a port whose senders must not choose a tenant lacks it on purpose. The
 * configuration must have no problem so far. */
void tenant_sources_check(const struct graph_settings *graph, const struct config_decoder *decoder);

#endif
