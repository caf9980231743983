#include "base/blob.h"

#include <stdlib.h>

struct blob *blob_from_buffer(struct buffer *buffer)
{
    struct blob *blob = buffer->failure == STATUS_OK ? malloc(sizeof *blob) : NULL;

    if (blob == NULL) {
        return NULL;
    }
    buffer_shrink(buffer);
    blob->bytes = buffer_slice(buffer);
    atomic_init(&blob->references, 1);
    buffer->data = NULL;
    buffer_deinit(buffer);
    return blob;
}

struct blob *blob_copy(struct slice bytes)
{
    SCOPED_BUFFER(buffer, bytes.len, NULL);

    buffer_append(&buffer, bytes);
    return blob_from_buffer(&buffer);
}

struct blob *blob_ref(struct blob *blob)
{
    atomic_fetch_add(&blob->references, 1);
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (blob != NULL && atomic_fetch_sub(&blob->references, 1) == 1) {
        free((void *)blob->bytes.data);
        free(blob);
    }
}
