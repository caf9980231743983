/* Tells UTF-8 from other bytes. Overlong forms and surrogates are not UTF-8. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include "base/arena.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"
#define UTF8_BOM "\xef\xbb\xbf"

/* The length of the character that `text` starts with; 0 if it starts with none. */
size_t utf8_character_len(struct slice text);

/* Writes a code point in one to four bytes, and returns their number. */
size_t utf8_encode(uint32_t code, uint8_t *out);

bool utf8_valid(struct slice text);

/* Whether it starts with UTF-16's byte order mark, or with ASCII text in UTF-16, as Windows' tools
 * write it. For naming the cause of a refusal. */
bool looks_like_utf16(struct slice bytes);
#define SAVED_AS_UTF16 "the text is UTF-16; save it as UTF-8"

/* A copy with U+FFFD for each bad byte. */
struct slice utf8_repair(struct arena *arena, struct slice text);

/* At most `len` bytes from the front, without half a character at the end. */
struct slice utf8_head(struct slice text, size_t len);

#endif
