#include "base/arena.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

/* Chunks grow with the arena, so that a small request is charged little and a large one
 * seldom calls malloc. */
#define MIN_CHUNK (4 * KIB)
#define MAX_CHUNK (512 * KIB)
#define MAX_EXPECTED (128 * KIB)

struct arena_chunk {
    struct arena_chunk *older;
    _Alignas(ARENA_ALIGN) uint8_t bytes[];
};

void arena_init(struct arena *arena, size_t limit, struct meter *meter)
{
    *arena = (struct arena){.limit = MIN(limit, SIZE_MAX / 4), .meter = meter};
}

void arena_expect(struct arena *arena, size_t bytes)
{
    arena->expected = MIN(bytes, MAX_EXPECTED);
}

void arena_init_scratch(struct arena *scratch, const struct arena *parent)
{
    arena_init(scratch, parent->limit, parent->meter);
    arena_expect(scratch, parent->expected / 2);
}

void arena_deinit(struct arena *arena)
{
    while (arena->chunks != NULL) {
        struct arena_chunk *chunk = arena->chunks;

        arena->chunks = chunk->older;
        free(chunk);
    }
    meter_refund(arena->meter, arena->size);
    arena_init(arena, arena->limit, arena->meter);
}

void arena_fail(struct arena *arena, enum status status)
{
    if (arena->failure == STATUS_OK) {
        arena->failure = status;
    }
}

static uint8_t *add_chunk(struct arena *arena, size_t size)
{
    enum status status =
        size > arena->limit - arena->size ? STATUS_TOO_LARGE : meter_charge(arena->meter, size);

    if (status != STATUS_OK) {
        arena_fail(arena, status);
        return NULL;
    }
    struct arena_chunk *chunk = malloc(sizeof *chunk + size);

    if (chunk == NULL) {
        meter_refund(arena->meter, size);
        arena_fail(arena, STATUS_NO_MEMORY);
        return NULL;
    }
    ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    arena->size += size;
    return chunk->bytes;
}

static size_t align_down(size_t size)
{
    return size & ~(size_t)(ARENA_ALIGN - 1);
}

static uint8_t *take(struct arena *arena, size_t step)
{
    if (arena->next == NULL || step > arena->room) {
        size_t least = MAX(arena->expected, MIN_CHUNK);
        size_t usual = MIN(MAX(arena->size, least), MAX_CHUNK);
        size_t size = align_down(MIN(usual, arena->limit - arena->size));

        /* A large piece gets a chunk to itself, and the current chunk stays in use. */
        if (step > size / 4) {
            return add_chunk(arena, step);
        }
        uint8_t *bytes = add_chunk(arena, size);

        if (bytes == NULL) {
            return NULL;
        }
        arena->next = bytes;
        arena->room = size;
    }
    arena->next += step;
    arena->room -= step;
    return arena->next - step;
}

void *arena_alloc_slow(struct arena *arena, size_t size)
{
    if (size > arena->limit) {
        arena_fail(arena, STATUS_TOO_LARGE);
    }
    if (arena->failure != STATUS_OK) {
        return NULL;
    }
    uint8_t *piece = take(arena, arena_step(size + RED_ZONE));

    if (piece != NULL) {
        ASAN_UNPOISON_MEMORY_REGION(piece, size);
    }
    return piece;
}

void *arena_alloc_zeroed(struct arena *arena, size_t count, size_t size)
{
    void *piece = arena_alloc_array(arena, count, size);

    return piece != NULL ? memset(piece, 0, count * size) : NULL;
}

void *arena_duplicate(struct arena *arena, const void *data, size_t size)
{
    void *piece = arena_alloc(arena, size);

    return piece != NULL && size > 0 ? memcpy(piece, data, size) : piece;
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.len + 1);

    if (copy == NULL) {
        return SLICE("");
    }
    slice_to_string(bytes, copy, bytes.len + 1);
    return slice_of(copy, bytes.len);
}

const char *arena_string(struct arena *arena, struct slice bytes)
{
    return (const char *)arena_copy(arena, bytes).data;
}

struct slice arena_lower_case(struct arena *arena, struct slice text)
{
    struct slice copy = arena_copy(arena, text);

    for (size_t i = 0; i < copy.len; i++) {
        ((uint8_t *)copy.data)[i] = (uint8_t)tolower(copy.data[i]);
    }
    return copy;
}

struct slice arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *text = arena_alloc(arena, len < 0 ? SIZE_MAX : (size_t)len + 1);

    if (text == NULL) {
        return SLICE("");
    }
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return slice_of(text, (size_t)len);
}
