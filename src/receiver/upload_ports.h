/* Runs the life cycle of a receiver whose state is its one or two listeners. */
#ifndef RECEIVER_UPLOAD_PORTS_H
#define RECEIVER_UPLOAD_PORTS_H

#include "receiver/upload.h"

/* The receiver's state. */
struct upload_ports {
    struct upload_port ports[2];
    size_t len;
    const char *announcement;
};

/* Opens a listener for each enabled protocol of `model`, as a copy of it. `announcement` is static,
 * and is logged as each starts. */
MUST_CHECK enum status upload_ports_create(struct component *self, const struct upload_port *model,
                                           const char *announcement, struct error *err);
void upload_ports_start(struct component *self);
void upload_ports_stop(struct component *self);
bool upload_ports_busy(const struct component *self);
void upload_ports_destroy(struct component *self);

#endif
