/* Turns settings into librdkafka's configuration properties. A list of them is a buffer of names
 * and values, each ended by a NUL, so two lists can be compared as bytes. A failure is left in the
 * buffer. */
#ifndef KAFKA_PROPERTIES_H
#define KAFKA_PROPERTIES_H

#include <librdkafka/rdkafka.h>

#include "base/buffer.h"
#include "kafka/settings.h"

/* An empty value leaves the library's default. Of two values for a name, the later one counts. */
void kafka_property(struct buffer *list, const char *name, const char *value);
void kafka_property_int(struct buffer *list, const char *name, int64_t value);
void kafka_property_bool(struct buffer *list, const char *name, bool value);
void kafka_property_ms(struct buffer *list, const char *name, int64_t nanoseconds);
/* The values are joined by commas. */
void kafka_property_list(struct buffer *list, const char *name, struct config_strings values);

/* Those of the shared keys, but for the brokers, which kafka_client_start() adds. */
void kafka_properties_of_client(struct buffer *list, const struct kafka_settings *settings);

/* Appends what else a running client depends on: the brokers, the source of its tokens, and what
 * its TLS files now hold. The result is only for comparing. */
void kafka_properties_add_sources(struct buffer *list, const struct kafka_settings *settings);

MUST_CHECK enum status kafka_properties_apply(const struct buffer *list, rd_kafka_conf_t *conf,
                                              struct error *err);

#endif
