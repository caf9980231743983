/* Reads bytes into the model and writes the model as bytes, in any of the formats in one table. */
#ifndef CODEC_FORMAT_H
#define CODEC_FORMAT_H

#include "base/buffer.h"
#include "profile/changes.h"
#include "profile/findings.h"
#include "profile/model.h"

/* One line for each format besides OTLP's protobuf: whether it is read, written or both. `NAME`
 * stands for `NAME_format`, which its folder defines, and is what `--from` and `--to` call it. */
#define FORMATS(READ, WRITTEN, BOTH) \
    BOTH(json)                       \
    BOTH(pprof)                      \
    BOTH(folded)                     \
    READ(perf)                       \
    READ(gperftools)                 \
    READ(jemalloc)                   \
    READ(jfr)                        \
    READ(cpuprofile)                 \
    READ(heapprofile)                \
    BOTH(speedscope)                 \
    WRITTEN(html)

#define FORMAT_LISTED(name) ", " #name
#define FORMAT_UNLISTED(name)

/* The names, for help texts and errors. */
#define FORMATS_READ "otlp, v1.4 to v1.11" FORMATS(FORMAT_LISTED, FORMAT_UNLISTED, FORMAT_LISTED)
#define FORMATS_WRITTEN "otlp, v1.7 to v1.10" FORMATS(FORMAT_UNLISTED, FORMAT_LISTED, FORMAT_LISTED)

struct decode_options {
    const struct format_type *format; /* NULL finds it from the bytes. */
    enum revision revision;           /* Read protobuf as this, without detection. */
    enum revision tie_break; /* What the same sender sent before, for an ambiguous request. */

    /* What the user or the sender says of a file that does not tell. Each may be left zero. */
    struct slice sample_type; /* TYPE or TYPE/UNIT: what its weights measure. */
    int64_t period;           /* The nanoseconds that one counted sample stands for. */
    uint64_t end_time;        /* In Unix nanoseconds, for times that are of a monotonic clock. */
    bool adds_up;             /* The caller needs no timestamps, so a decoder may leave them out. */
    bool
        infers_period; /* Samples that all weigh the same time may be given that as their period. */

    /* For one JFR chunk of several: what those before it have stated. Else NULL. */
    const struct jfr_settings *jfr_settings;
    const void *context; /* For a receiver's own format, which is not in the table. */
};

struct encode_options {
    const struct format_type *format;
    enum revision revision;
    bool empty_zero_link; /* Write link_table[0] with empty ids, not with zero bytes. */
    bool base64_ids;      /* In JSON, for a backend that does not read hex. */
    /* In OTLP, write each function but entry 0 twice, and point lines at the second copy. A reader
     * that takes the entry before the one that a line names then finds the right function too. */
    bool double_functions;
    struct slice sample_type; /* TYPE or TYPE/UNIT, in place of the default type; may be empty. */
    struct profile_cursor shown; /* A Profile of that type. profiles_encode() sets it. */
    struct slice source;         /* What an HTML file says that it was made from; may be empty. */
};

/* How well some bytes fit a format. The best match wins, and of equal ones the first in the table.
 */
enum format_match {
    MATCH_NO,
    MATCH_WEAK,   /* They could be this, if they are nothing else. */
    MATCH_LIKELY, /* They have its syntax, which other formats may share. */
    MATCH_SURE,   /* They have its magic number, or its own keys. */
};

/* As profiles_decode() and profiles_encode(), for one format. */
typedef enum status format_decode(struct slice bytes, const struct decode_options *options,
                                  struct arena *arena, struct profiles *profiles,
                                  struct findings *findings, struct error *err);
typedef enum status format_encode(const struct profiles *profiles,
                                  const struct encode_options *options, struct buffer *out,
                                  struct changes *changes, struct error *err);

struct format_type {
    const char *name;
    bool is_otlp; /* It holds OTLP requests, and so has a revision. */
    bool is_text;
    bool lacks_type; /* A file does not tell what it measures, so it takes a stated sample type. */
    bool
        adds_up; /* Writing adds a model's Profiles up, and shows one sample type alone or first. */

    /* `detect` and `decode` are NULL for a format that is only written. `detect` does not
     * decode. */
    enum format_match (*detect)(struct slice bytes);
    format_decode *decode;
    /* The length of the first message in a file. NULL if a file is one message. */
    size_t (*next_len)(struct slice bytes);
    format_encode *encode; /* NULL for a format that is only read. */
};

#define FORMAT_DECLARED(name) extern const struct format_type name##_format;
FORMAT_DECLARED(protobuf)
FORMATS(FORMAT_DECLARED, FORMAT_DECLARED, FORMAT_DECLARED)

/* The format with a name of FORMATS_READ or FORMATS_WRITTEN, or NULL. `revision` is REVISION_AUTO
 * unless the name is one, such as "v1.8". */
const struct format_type *format_from_name(const char *name, enum revision *revision);

/* Sets the format and the revision. False unless the name is one of FORMATS_READ. */
MUST_CHECK bool decode_options_from_name(const char *name, struct decode_options *options);

/* For `detect`: whether the first bytes hold no control character but tabs and line breaks. */
bool format_sniff_text(struct slice bytes);

/* Tells the formats apart without decoding. Bytes that are none of them are STATUS_MALFORMED. */
MUST_CHECK enum status format_detect(struct slice bytes, const struct format_type **format,
                                     struct error *err);

/* Reads one uncompressed request. The model points into `bytes` and `arena`, and is not valid
 * until it has been repaired. Breaches that only the wire form shows are added to `findings`. */
MUST_CHECK enum status profiles_decode(struct slice bytes, const struct decode_options *options,
                                       struct arena *arena, struct profiles *profiles,
                                       struct findings *findings, struct error *err);

/* Runs profiles_decode() and then profiles_repair(). */
MUST_CHECK enum status profiles_read(struct slice bytes, const struct decode_options *options,
                                     struct arena *arena, struct profiles *profiles,
                                     struct findings *findings, struct error *err);

/* Appends a valid, compact model to `out`. What the format cannot hold is added to `changes`. */
MUST_CHECK enum status profiles_encode(const struct profiles *profiles,
                                       const struct encode_options *options, struct buffer *out,
                                       struct changes *changes, struct error *err);

#endif
