/* An arena hands out memory piece by piece, and frees it all at once. One thread at a time may use
 * it.
 *
 * * A failure sticks: the call returns NULL or an empty result, and arena_check() reports it later.
 * Code that builds many small things can so check once, at its end. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/meter.h"
#include "base/slice.h"

enum { ARENA_ALIGN = 8 };

struct arena {
    uint8_t *next;              /* Start of the free part of the current chunk. */
    size_t room;                /* Its length, a multiple of ARENA_ALIGN. */
    struct arena_chunk *chunks; /* Newest first. */
    size_t size;                /* Bytes taken from malloc, and charged to the meter. */
    size_t limit;               /* For `size`; passing it is STATUS_TOO_LARGE. */
    size_t expected;            /* The least size of a chunk that pieces share. */
    struct meter *meter;
    enum status failure; /* The first one, or STATUS_OK. */
};

/* Allocates nothing yet. */
void arena_init(struct arena *arena, size_t limit, struct meter *meter);

/* Says about how much will be asked for, which saves the first, small chunks. Up to 128 KiB of it
 * are charged with the first small piece. */
void arena_expect(struct arena *arena, size_t bytes);

/* An arena for one pass's temporaries, with the limit and meter of `parent`. It expects half as
 * much. */
void arena_init_scratch(struct arena *scratch, const struct arena *parent);

/* Frees everything and forgets any failure and expectation. The arena may be used again. */
void arena_deinit(struct arena *arena);

/* Each declares a local arena that is freed when its block is left, after a return value is
 * computed. */
#define SCOPED_ARENA(name, limit, meter)                      \
    __attribute__((cleanup(arena_deinit))) struct arena name; \
    arena_init(&(name), limit, meter)
#define SCRATCH_ARENA(name, parent)                           \
    __attribute__((cleanup(arena_deinit))) struct arena name; \
    arena_init_scratch(&(name), parent)

/* Records a failure, unless there is one already. STATUS_OK changes nothing. */
void arena_fail(struct arena *arena, enum status status);

MUST_CHECK static inline enum status arena_check(const struct arena *arena, struct error *err)
{
    return arena->failure == STATUS_OK ? STATUS_OK : error_memory(err, arena->failure);
}

/* The room that a piece of this size takes, with its padding. */
static inline size_t arena_step(size_t size)
{
    return (size + ARENA_ALIGN - 1) & ~(size_t)(ARENA_ALIGN - 1);
}

/* The slow path of arena_alloc(). */
void *arena_alloc_slow(struct arena *arena, size_t size);

/* Returns uninitialised memory. It returns NULL only on failure, even for no bytes. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
#ifndef __SANITIZE_ADDRESS__
    if (LIKELY(size < arena->room)) {
        size_t step = arena_step(size);
        void *piece = arena->next;

        arena->next += step;
        arena->room -= step;
        return piece;
    }
#endif
    return arena_alloc_slow(arena, size);
}

static inline void *arena_alloc_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;

    return arena_alloc(arena, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *arena_alloc_zeroed(struct arena *arena, size_t count, size_t size);

/* `count` uninitialised, or zeroed, objects of a type. */
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc_array(arena, count, sizeof(type)))
#define ARENA_ZEROED(arena, type, count) ((type *)arena_alloc_zeroed(arena, count, sizeof(type)))

/* Gives back the end of a piece of `size` bytes, if it is the newest one. */
static inline void arena_shorten(struct arena *arena, void *piece, size_t size, size_t kept)
{
    if ((uint8_t *)piece + arena_step(size) == arena->next) {
        arena->room += arena_step(size) - arena_step(kept);
        arena->next = (uint8_t *)piece + arena_step(kept);
    }
}

void *arena_duplicate(struct arena *arena, const void *data, size_t size);

/* These put a NUL after the text, which a slice's length does not count. On failure they return
 * empty text, never NULL. */
struct slice arena_copy(struct arena *arena, struct slice bytes);
const char *arena_string(struct arena *arena, struct slice bytes);
PRINTF_LIKE(2, 3) struct slice arena_printf(struct arena *arena, const char *format, ...);
#define arena_format(arena, ...) ((const char *)arena_printf(arena, __VA_ARGS__).data)
/* Changes only ASCII letters. */
struct slice arena_lower_case(struct arena *arena, struct slice text);

#endif
