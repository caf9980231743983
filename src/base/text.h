/* Converts bytes to and from hex and base64, and escapes a peer's text for JSON and terminals. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

/* The value of a hex digit of either case, or -1. */
int hex_digit_value(uint8_t digit);

/* Writes 2 * len lower-case digits and a NUL. */
void hex_encode(struct slice bytes, char *text);

/* The same in an arena; empty if that has failed. */
struct slice hex_text(struct arena *arena, struct slice bytes);

/* True if `text` is exactly 2 * len digits. */
MUST_CHECK bool hex_decode(struct slice text, uint8_t *bytes, size_t len);

/* The standard alphabet. */
void base64_encode(struct slice bytes, bool padded, struct buffer *out);

/* Either alphabet, padded or not. `bytes` needs room for text.len * 3 / 4. */
MUST_CHECK bool base64_decode(struct slice text, uint8_t *bytes, size_t *len);

/* Appends a quoted JSON string, with U+FFFD for bad bytes. It is safe inside an HTML script
 * element too. */
void text_append_json(struct buffer *out, struct slice text);

/* Appends one line that is safe on a terminal: control characters and bad bytes become \xNN. */
void text_append_printable(struct buffer *out, struct slice text);

#endif
