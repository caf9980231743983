#include "cli/headers.h"

#include "http/message.h"

/* API keys have names such as X-Honeycomb-Team, so only the harmless names can be listed. */
static bool can_carry_credential(const char *name)
{
    static const char *const harmless[] = {"user-agent", "x-scope-orgid", "x-tenant",
                                           "x-tenant-id"};

    return !SLICE_ANY(slice_from_string(name), slice_is_nocase, harmless);
}

static uint32_t count_before(const struct arguments *list, int position)
{
    uint32_t count = 0;

    VECTOR_FOR_EACH (other, list->positions) {
        count += *other < position;
    }
    return count;
}

enum status headers_for_destination(const struct arguments *headers, const struct arguments *to,
                                    uint32_t destination, struct arena *arena,
                                    struct arguments *chosen, struct error *err)
{
    *chosen = (struct arguments){0};
    for (uint32_t i = 0; i < headers->len; i++) {
        const char *name = flags_split_pair(arena, headers->at[i]).name;
        bool for_all = to->len <= 1 || !can_carry_credential(name);
        uint32_t earlier = count_before(to, headers->positions.at[i]);

        /* What was meant as "NAME: VALUE" has the value in its name, so that is not quoted. */
        if (!http_header_name_valid(slice_from_string(name))) {
            return error_set(err, STATUS_INVALID, "--header: a name cannot be sent in HTTP");
        }
        if (!for_all && earlier == 0) {
            return error_set(err, STATUS_INVALID,
                             "with several destinations, --header %s must follow the --to that it "
                             "is for, since it may be a credential",
                             name);
        }
        if (for_all || earlier == destination + 1) {
            (void)VECTOR_APPEND(arena, chosen, headers->at[i]);
        }
    }
    return arena_check(arena, err);
}
