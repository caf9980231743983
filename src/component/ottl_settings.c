#include "component/ottl_settings.h"

const char *const error_mode_names[] = {"", "ignore", "silent", "propagate", NULL};

void note_ottl_headers(struct config_check *check, const struct ottl *compiled)
{
    VECTOR_FOR_EACH (name, compiled->headers) {
        config_note_header(check, *name);
    }
}

struct ottl_list check_ottl(struct config_check *check, const char *key,
                            struct config_strings texts, const struct ottl_options *options)
{
    struct ottl_list list = {0};

    VECTOR_FOR_EACH (text, texts) {
        struct ottl compiled;
        struct error err;

        if (ottl_compile(*text, options, config_arena(check), &compiled, &err) == STATUS_OK) {
            (void)VECTOR_APPEND(config_arena(check), &list, compiled);
            note_ottl_headers(check, &compiled);
        } else {
            config_reject(check, key, "%s", err.message);
        }
    }
    return list;
}

enum ottl_result ottl_handle_error(const struct ottl_pass *pass, enum error_mode mode,
                                   const struct log_source *log)
{
    if (mode == ERROR_MODE_PROPAGATE) {
        return OTTL_ERROR;
    }
    if (mode != ERROR_MODE_SILENT) {
        log_warn(log, "An OTTL statement or condition failed, and was skipped.",
                 LOG_STRING("error", pass->error.message));
    }
    return OTTL_FALSE;
}
