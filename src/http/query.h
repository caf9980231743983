/* Reads and writes the parameters of a URL's query, which are encoded as a form's. */
#ifndef HTTP_QUERY_H
#define HTTP_QUERY_H

#include "base/arena.h"
#include "base/buffer.h"

/* The first value of the parameter `name` in a request's target, such as "/ingest?a=b", decoded
 * into `arena`. It is empty if there is none. A plus is a space, and a broken escape stands for
 * itself. */
struct slice query_value(struct slice target, const char *name, struct arena *arena);

/* Appends a parameter's name or value, encoded. */
void query_escape(struct slice text, struct buffer *out);

#endif
