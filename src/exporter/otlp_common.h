/* Holds the checks and callbacks that the exporters which call a backend share. */
#ifndef EXPORTER_OTLP_COMMON_H
#define EXPORTER_OTLP_COMMON_H

#include "upstream/otlp_client.h"

/* Reads the `compression` key, and rejects what the protocol or the backend cannot take. */
enum compression exporter_check_preset(struct config_check *check,
                                       const struct exporter_settings *common,
                                       enum compression_dialect dialect, const char *compression);

/* The same for an exporter that sends OTLP. */
enum compression otlp_check_exporter(struct config_check *check,
                                     const struct exporter_settings *common,
                                     enum compression_dialect dialect, const char *compression);

void otlp_exporter_cancel(struct component *self, struct attempt *attempt);

/* For an exporter whose state is one `struct otlp_target`. */
void otlp_exporter_send(struct component *self, struct attempt *attempt);
void otlp_exporter_destroy(struct component *self);

#endif
