/* Builds a model for the decoder of a format other than OTLP. The decoder describes frames, threads
 * and measurements in its own order. The builder finds the equal ones and makes the tables.
 *
 * No text is copied, so it must live in the input or in the model's arena. It need not be UTF-8,
 * which the repair sees to. Once memory has run out, the functions return 0 or do nothing, and
 * builder_finish() reports it. Besides the builder, the decoder may add only mappings and links to
 * the dictionary. */
#ifndef PROFILE_BUILDER_H
#define PROFILE_BUILDER_H

#include "base/text_set.h"
#include "profile/model.h"

/* The deepest stack that a decoder takes. */
enum { BUILDER_MAX_DEPTH = 65536 };

struct builder {
    struct profiles *profiles;
    struct arena scratch; /* It lasts until builder_finish(), and the decoder may use it too. */

    /* The builder's own. Each set numbers the entries of one kind by their bytes. */
    struct text_set strings, functions, locations, stacks, attributes, attribute_lists;
    struct text_set resources, profile_keys, sample_keys;
    VECTOR(struct profile_position) positions;
    VECTOR(struct built_sample) samples;
    VECTOR(struct timed_block *) timed_blocks;
};

/* Makes `profiles` an empty model in `arena`. Call builder_finish() in any case. */
void builder_init(struct builder *builder, struct profiles *profiles, struct arena *arena);

/* Completes the model and frees the builder. `status` is the decoder's own, and is returned unless
 * memory has run out. */
MUST_CHECK enum status builder_finish(struct builder *builder, enum status status,
                                      struct error *err);

/* Whether memory has run out, so that a long loop can end early. */
bool builder_failed(const struct builder *builder);

/* These return the index of an entry of the dictionary. */

uint32_t builder_string(struct builder *builder, struct slice text);

/* `value` is text or an integer. */
uint32_t builder_attribute(struct builder *builder, struct slice key, struct value value);

/* What is not known stays zero. A frame without a name and a file is a bare address. */
struct frame {
    struct slice name, system_name, file;
    int64_t start_line, line, column; /* From 1. */
    uint32_t mapping;                 /* From profiles_add_mapping(). */
    uint64_t address;
    const char *type; /* A value of `profile.frame.type`, or NULL to leave it to enrichment. */
};

uint32_t builder_location(struct builder *builder, const struct frame *frame);

/* `locations` has the leaf first, and is copied. */
uint32_t builder_stack(struct builder *builder, struct indices locations);

/* A lasting copy of a list of attributes. Equal lists get the same copy. */
struct indices builder_attribute_list(struct builder *builder, struct indices attributes);

/* The list for a thread. An empty name and the id 0 are left out. */
struct indices builder_thread(struct builder *builder, struct slice name, int64_t id);

/* Finds or adds the resource that the decoder knows by `key`, which is copied, and returns its
 * position in the model's resources. A format with one process passes an empty key. */
uint32_t builder_resource(struct builder *builder, struct slice key);

/* Sets an attribute of a resource. */
void builder_describe(struct builder *builder, uint32_t resource, struct slice key,
                      struct value value);

/* Finds or adds a resource's Profile of a sample type, and returns a number for it. The first one
 * that is added has the default type. */
uint32_t builder_profile(struct builder *builder, uint32_t resource, struct slice type,
                         struct slice unit);

/* That Profile, for its period, time and duration. It moves when another is added. NULL once memory
 * has run out. */
struct profile *builder_get_profile(struct builder *builder, uint32_t profile);

/* Sets what one of that Profile's samples stands for. */
void builder_set_period(struct builder *builder, uint32_t profile, struct slice type,
                        struct slice unit, int64_t period);

struct measurement {
    uint32_t profile;
    uint32_t stack, link;
    struct indices attributes; /* From builder_attribute_list() or builder_thread(). */
    int64_t value;
    uint64_t time; /* In Unix nanoseconds; 0 if it has none. */
};

/* Measurements of the same stack, link and attributes become one sample. Those without a time are
 * summed, and the others keep each value and time. A Profile's time and duration grow to cover its
 * measurements. Either all measurements of a Profile have a time, or none has. */
void builder_add(struct builder *builder, const struct measurement *measurement);

/* The two halves of builder_add(), for a decoder that remembers a sample's number. */
uint32_t builder_sample(struct builder *builder, const struct measurement *measurement);
void builder_add_to(struct builder *builder, uint32_t sample, int64_t value, uint64_t time);

#endif
