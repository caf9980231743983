#include "processor/aggregate/store.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "codec/compression/compression.h"
#include "codec/format.h"
#include "codec/protobuf/write.h"
#include "pipeline/storage.h"

enum { FORMAT_VERSION = 1 };

/* A record's metadata is a protobuf message. */
enum { FIELD_VERSION = 1, FIELD_HEADERS, FIELD_IS_FILE, FIELD_BESIDE_CPU, FIELD_SENDER };

#define STORED_REVISION REVISION_1_10

static struct list stores = {.prev = &stores, .next = &stores};

static enum status read_metadata(struct slice metadata, struct origin *origin, struct error *err)
{
    struct wire_fault fault = {0};
    struct wire wire = wire_open(metadata, &fault);
    uint64_t version = 0;

    *origin = (struct origin){0};
    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == FIELD_VERSION) {
            version = wire_varint(&wire, &field);
        } else if (field.number == FIELD_HEADERS) {
            origin->headers = wire_bytes(&wire, &field);
        } else if (field.number == FIELD_IS_FILE) {
            origin->is_file = wire_varint(&wire, &field) != 0;
        } else if (field.number == FIELD_BESIDE_CPU) {
            origin->beside_cpu = wire_varint(&wire, &field) != 0;
        } else if (field.number == FIELD_SENDER) {
            origin->sender = wire_fixed64(&wire, &field);
        }
    }
    if (version != FORMAT_VERSION) {
        return error_set(err, STATUS_UNSUPPORTED,
                         "a record has format version %" PRIu64 ", and this release reads %d",
                         version, FORMAT_VERSION);
    }
    return wire_check(&fault, metadata, err);
}

struct stored_request *stored_request_new(struct slice metadata, size_t body_len)
{
    struct stored_request *request = malloc(sizeof *request + metadata.len);

    if (request != NULL) {
        *request = (struct stored_request){
            .record.body_len = body_len,
            .metadata = slice_of(memcpy(request + 1, metadata.data, metadata.len), metadata.len)};
    }
    return request;
}

enum status stored_request_encode(const struct origin *origin, const struct profiles *profiles,
                                  struct buffer *metadata, struct buffer *body, struct error *err)
{
    const struct encode_options options = {.format = &protobuf_format, .revision = STORED_REVISION};
    struct changes changes = {0};

    wire_put_varint(metadata, FIELD_VERSION, FORMAT_VERSION);
    wire_put_bytes(metadata, FIELD_HEADERS, origin->headers);
    wire_put_varint(metadata, FIELD_IS_FILE, origin->is_file);
    wire_put_varint(metadata, FIELD_BESIDE_CPU, origin->beside_cpu);
    wire_put_fixed64(metadata, FIELD_SENDER, origin->sender);
    SCOPED_BUFFER(plain, SIZE_MAX, profiles->arena->meter);
    if (profiles_encode(profiles, &options, &plain, &changes, err) != STATUS_OK ||
        compression_deflate(COMPRESSION_ZSTD, 0, buffer_slice(&plain), body, err) != STATUS_OK) {
        return err->status;
    }
    return buffer_check(metadata, err);
}

enum status stored_request_decode(struct slice metadata, struct slice body, struct buffer *plain,
                                  struct arena *arena, struct origin *origin,
                                  struct profiles *profiles, struct error *err)
{
    const struct decode_options options = {.format = &protobuf_format, .revision = STORED_REVISION};
    struct findings findings = {0};

    if (read_metadata(metadata, origin, err) != STATUS_OK ||
        compression_inflate(COMPRESSION_ZSTD, body, plain, err) != STATUS_OK) {
        return err->status;
    }
    return profiles_read(buffer_slice(plain), &options, arena, profiles, &findings, err);
}

static enum status on_found(void *context, struct disk_position position, struct slice metadata,
                            size_t body_len, struct error *err)
{
    struct store *store = context;
    struct origin origin;

    if (read_metadata(metadata, &origin, err) != STATUS_OK) {
        return err->status;
    }
    struct stored_request *request = stored_request_new(metadata, body_len);

    if (request == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    request->record.position = position;
    list_append(&store->recovered, &request->record.link);
    store->bytes += body_len;
    return STATUS_OK;
}

static void on_released(struct persistent_queue_owner *owner, struct stored_record *record)
{
    (void)owner;
    free(CONTAINER_OF(record, struct stored_request, record));
}

static enum status open_queue(struct store *store, const struct storage_options *storage,
                              const char *name, struct thread_pool *disk_threads, struct error *err)
{
    struct disk_recovery recovery = {.found = on_found, .context = store};
    struct disk_log *log;

    if (disk_log_open(storage, name, &recovery, &log, err) != STATUS_OK) {
        return err->status;
    }
    store->damaged = recovery.damaged;
    store->owner = (struct persistent_queue_owner){.released = on_released};
    store->queue = persistent_queue_new(log, disk_threads, &store->owner);
    if (store->queue == NULL) {
        disk_log_close(log);
        return error_memory(err, STATUS_NO_MEMORY);
    }
    persistent_queue_set_max_bytes(store->queue, storage->max_bytes);
    return STATUS_OK;
}

static enum status find_or_open(const char *path, const struct storage_options *storage,
                                struct thread_pool *disk_threads, struct store **store,
                                struct error *err)
{
    LIST_FOR_EACH (member, &stores) {
        struct store *open = CONTAINER_OF(member, struct store, link);

        if (strcmp(open->path, path) == 0) {
            open->references++;
            *store = open;
            return STATUS_OK;
        }
    }
    struct store *added = malloc(sizeof *added);

    if (added == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *added = (struct store){.path = strdup(path), .references = 1};
    list_init(&added->recovered);
    list_append(&stores, &added->link);
    enum status status = added->path != NULL
                             ? open_queue(added, storage, strrchr(path, '/') + 1, disk_threads, err)
                             : error_memory(err, STATUS_NO_MEMORY);

    if (status != STATUS_OK) {
        store_release(added);
        return status;
    }
    *store = added;
    return STATUS_OK;
}

enum status store_acquire(const struct component *processor, const char *pipeline,
                          const struct storage_options *storage, struct store **store,
                          struct error *err)
{
    char resolved[PATH_MAX];

    if (realpath(storage->directory, resolved) == NULL) {
        return error_from_errno(err, "cannot find %s", storage->directory);
    }
    SCOPED_BUFFER(path, SIZE_MAX, NULL);
    buffer_printf(&path, "%s/processor_", resolved);
    storage_append_name(&path, processor->id);
    buffer_append_byte(&path, '+');
    storage_append_name(&path, pipeline);
    const char *text = buffer_string(&path);
    if (buffer_check(&path, err) != STATUS_OK) {
        return err->status;
    }
    return find_or_open(text, storage, processor->runtime->blocking, store, err);
}

void store_release(struct store *store)
{
    if (store == NULL || --store->references > 0) {
        return;
    }
    for (struct list *member; (member = list_pop(&store->recovered)) != NULL;) {
        free(CONTAINER_OF(member, struct stored_request, record.link));
    }
    persistent_queue_free(store->queue);
    list_remove(&store->link);
    free(store->path);
    free(store);
}

void store_remove(struct store *store, struct stored_request *request)
{
    store->bytes -= request->record.body_len;
    persistent_queue_release(store->queue, &request->record);
}
