/* Matches and replaces patterns for OTTL's functions. */
#ifndef OTTL_PATTERNS_H
#define OTTL_PATTERNS_H

#include "ottl/functions.h"

MUST_CHECK enum status ottl_compile_pattern(const struct ottl_parameter *parameter,
                                            struct slice text, struct arena *arena,
                                            const struct regex **pattern, struct error *err);

/* Whether the call's pattern is found in the text. */
bool ottl_matches(const struct ottl_call *call, struct slice text);

/* Replaces every match of the call's pattern in `text`, and clears `call->unchanged` if there is
 * one. `replacement` points to that argument, which the function and the format follow. */
MUST_CHECK bool ottl_replace(struct ottl_call *call, const struct value *replacement,
                             struct slice *text);

/* Keeps the keys of the call's map that match, or those that do not. It returns true. */
bool ottl_filter_keys(struct ottl_call *call, bool keeps_matches);

/* Replaces `text` with the call's function of it, inside `format` if that is a string. */
MUST_CHECK bool ottl_apply_function(struct ottl_call *call, const struct value *format,
                                    struct value *text);

#endif
