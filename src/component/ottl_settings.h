/* Compiles the OTTL in a component's settings, and runs it under an `error_mode`. */
#ifndef COMPONENT_OTTL_SETTINGS_H
#define COMPONENT_OTTL_SETTINGS_H

#include "config/schema.h"
#include "ottl/ottl.h"
#include "telemetry/log.h"

enum error_mode { ERROR_MODE_UNSET, ERROR_MODE_IGNORE, ERROR_MODE_SILENT, ERROR_MODE_PROPAGATE };

/* For a key's `choices`. */
extern const char *const error_mode_names[];

struct ottl_list {
    VECTOR(struct ottl);
};

/* Calls config_note_header() for each header that it names. */
void note_ottl_headers(struct config_check *check, const struct ottl *compiled);

/* Compiles each text. One that fails rejects the key, and is left out. */
struct ottl_list check_ottl(struct config_check *check, const char *key,
                            struct config_strings texts, const struct ottl_options *options);

/* Unless the mode is `propagate`, an error gives OTTL_FALSE, and is logged unless it is `silent`.
 */
enum ottl_result ottl_handle_error(const struct ottl_pass *pass, enum error_mode mode,
                                   const struct log_source *log);

/* Runs one statement or condition, and handles its error. */
static inline enum ottl_result ottl_run_in_mode(const struct ottl *compiled, struct ottl_pass *pass,
                                                enum error_mode mode, const struct log_source *log)
{
    enum ottl_result result = ottl_run(compiled, pass);

    return result != OTTL_ERROR ? result : ottl_handle_error(pass, mode, log);
}

#endif
