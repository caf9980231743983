#include "cli/query.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/selection.h"
#include "cli/terminal.h"
#include "profile/compact/compact.h"
#include "profile/default_type.h"
#include "profile/unit.h"
#include "transform/drop_frames.h"
#include "transform/enrich/enrich.h"

enum { DEFAULT_ROWS = 20, MAX_LISTED = 16, MAX_TYPE = 256 };

bool query_open(struct query *query, const struct query_options *options, bool compares,
                struct arena *arena)
{
    uint64_t limit = options->json ? 0 : DEFAULT_ROWS;
    struct decode_options stated;

    if (options->limit != NULL && !slice_to_u64(slice_from_string(options->limit), &limit)) {
        print_error_line("--limit takes a number of rows, or 0 for all");
        return false;
    }
    *query = (struct query){.options = options,
                            .compares = compares,
                            .limit = limit > 0 ? (uint32_t)MIN(limit, UINT32_MAX) : UINT32_MAX};
    if (!input_options(options->from, options->type, &stated) ||
        !symbols_open(&query->symbols, options->symbols, arena)) {
        return false;
    }
    stated.adds_up = !compares;
    stated.infers_period = compares;
    request_reader_init(&query->reader, stated);
    return true;
}

void query_close(struct query *query)
{
    symbols_close(&query->symbols);
    request_reader_deinit(&query->reader);
}

/* A type is compared and named for each Profile, and many Profiles can share one long text. */
static enum status check_types(const struct file_request *request, struct error *err)
{
    const struct profiles *profiles = &request->profiles;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct value_type type = at.profile->sample_type;

        if (profiles_string(profiles, type.type).len + profiles_string(profiles, type.unit).len >
            MAX_TYPE) {
            return error_set(err, STATUS_TOO_LARGE,
                             "%s: a sample type is longer than the limit of %d bytes",
                             request->path, MAX_TYPE);
        }
    }
    return STATUS_OK;
}

enum status query_prepare(struct query *query, const struct request_list *requests,
                          struct error *err)
{
    /* No time of arrival, which would make an undated snapshot the latest. */
    struct enrich_options enrich = enrich_defaults(0);
    struct changes added = {0}; /* They change no weight, so they are not listed. */

    VECTOR_FOR_EACH (request, *requests) {
        if (check_types(request, err) != STATUS_OK ||
            symbols_apply(&query->symbols, &request->profiles, &added, err) != STATUS_OK ||
            profiles_enrich(&request->profiles, &enrich, &added, err) != STATUS_OK) {
            return err->status;
        }
    }
    query->wanted_type = requests_wanted_type(requests, query->reader.stated.sample_type);
    return requests_unify_units(requests, err);
}

static void add_conditions(struct selection *selection, struct arguments pairs, struct arena *arena)
{
    VECTOR_FOR_EACH (text, pairs) {
        struct condition condition;

        slice_cut(slice_from_string(*text), '=', &condition.key, &condition.value);
        (void)VECTOR_APPEND(arena, selection, condition);
    }
}

/* Adds the values that the samples of a model have for a key to `found`. */
static void collect_values(const struct profiles *profiles, struct slice key,
                           struct text_set *found)
{
    struct attribute_values values;

    if (!attribute_values_init(&values, profiles, key, found->arena)) {
        return;
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        attribute_values_enter(&values, &at);
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            uint32_t value = attribute_values_of(&values, sample);

            if (value != 0) {
                text_set_add(found, values.texts.at[value]);
            }
        }
    }
}

/* Names the first condition that no sample meets, and what it could have been. */
static enum status explain_empty(const struct request_list *requests,
                                 const struct selection *selection, struct arena *arena,
                                 struct error *err)
{
    VECTOR_FOR_EACH (condition, *selection) {
        struct text_set found = {.arena = arena};
        struct slice list = SLICE("; none has that key");

        VECTOR_FOR_EACH (request, *requests) {
            collect_values(&request->profiles, condition->key, &found);
        }
        if (text_set_find(&found, condition->value) != INDEX_NONE) {
            continue;
        }
        for (uint32_t i = 0; i < MIN(found.len, MAX_LISTED); i++) {
            list =
                arena_printf(arena, SLICE_FMT "%s" SLICE_FMT, SLICE_ARG(i > 0 ? list : SLICE("")),
                             i > 0 ? ", " : "; the values are ", SLICE_ARG(found.at[i]));
        }
        return error_set(err, STATUS_INVALID,
                         "no sample has " SLICE_FMT "=" SLICE_FMT SLICE_FMT "%s",
                         SLICE_ARG(condition->key), SLICE_ARG(condition->value), SLICE_ARG(list),
                         found.len > MAX_LISTED ? " and more" : "");
    }
    return error_set(err, STATUS_INVALID, "no sample has all the selected attributes");
}

/* The first `filters` conditions are applied apart from the others. Otherwise a filter with the key
 * of `--base` would widen that side, since any condition of one key may hold. */
static enum status select_requests(const struct request_list *requests,
                                   const struct selection *selection, uint32_t filters,
                                   struct arena *arena, struct request_list *selected,
                                   struct error *err)
{
    struct selection shared = {.at = selection->at, .len = filters};
    struct selection own = {0};

    if (selection->len > filters) {
        own = (struct selection){.at = selection->at + filters, .len = selection->len - filters};
    }
    VECTOR_FOR_EACH (request, *requests) {
        struct file_request copy = *request;

        if (profiles_clone(&copy.profiles, &request->profiles, arena, err) != STATUS_OK ||
            profiles_select_samples(&copy.profiles, &shared, err) != STATUS_OK ||
            profiles_select_samples(&copy.profiles, &own, err) != STATUS_OK) {
            return err->status;
        }
        (void)VECTOR_APPEND(arena, selected, copy);
    }
    return arena_check(arena, err);
}

enum status query_select(struct query *query, const struct request_list *requests,
                         struct arguments further, struct query_result *result, struct error *err)
{
    struct arena *arena = &query->reader.arena;
    struct profiles *merged = &result->profiles;
    struct selection selection = {0};
    struct request_list selected = {0};

    add_conditions(&selection, query->options->filters, arena);
    add_conditions(&selection, further, arena);
    if (select_requests(requests, &selection, query->options->filters.len, arena, &selected, err) !=
        STATUS_OK) {
        return err->status;
    }
    result->default_type = requests_default_type(&selected);
    if (result->default_type.len == 0 && selection.len > 0) {
        return explain_empty(requests, &selection, arena, err);
    }
    if (requests_merge(&selected, true, merged, &query->changes, err) != STATUS_OK ||
        profiles_compact(merged, err) != STATUS_OK) {
        return err->status;
    }
    return profiles_drop_frames(merged, &query->changes, err);
}

enum status query_choose_type(const struct query *query, const struct query_result *result,
                              struct slice *type, struct error *err)
{
    struct slice wanted = query->wanted_type.len > 0 ? query->wanted_type : result->default_type;
    struct profile_cursor chosen;

    if (profiles_choose_type(&result->profiles, wanted, &chosen, err) != STATUS_OK) {
        return err->status;
    }
    *type = chosen.profile != NULL ? profile_type_name(&result->profiles, chosen.profile)
                                   : SLICE("samples/count");
    return arena_check(result->profiles.arena, err);
}

enum status query_sum(const struct query *query, const struct query_result *result,
                      struct slice type, struct function_table *table, struct error *err)
{
    struct function_query all = {.sample_type = type,
                                 .needs_variance = query->compares,
                                 .across_runs = query->compares,
                                 .by_total = query->options->total};
    struct function_tables tables;

    if (functions_sum(&result->profiles, all, &tables, err) != STATUS_OK) {
        return err->status;
    }
    *table = tables.len > 0 ? tables.at[0] : (struct function_table){0};
    return STATUS_OK;
}

void query_print_notes(struct query *query)
{
    print_repairs(NULL, &query->reader.findings);
    print_changes(&query->changes);
    symbols_warn(&query->symbols);
}

static struct text_set other_types(const struct profiles *profiles, struct slice type)
{
    struct text_set others = {.arena = profiles->arena};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (!profile_has_type(profiles, at.profile, type)) {
            text_set_add(&others, profile_type_name(profiles, at.profile));
        }
    }
    return others;
}

void query_print_type(const struct profiles *profiles, struct slice type)
{
    struct text_set others = other_types(profiles, type);

    print_format("Type:  ");
    print_text(type);
    for (uint32_t i = 0; i < MIN(others.len, MAX_LISTED); i++) {
        print_format("%s", i == 0 ? "; --type also takes " : ", ");
        print_text(others.at[i]);
    }
    print_format("%s\n", others.len > MAX_LISTED ? " and more" : "");
}

void query_put_type(const struct profiles *profiles, struct slice type, struct json_writer *json)
{
    struct text_set others = other_types(profiles, type);

    json_put_text(json, "type", type);
    json_put_open(json, "other_types", '[');
    VECTOR_FOR_EACH (other, others) {
        json_put_text(json, NULL, *other);
    }
    json_put_close(json, ']');
}

void query_print_rest(uint32_t count, uint32_t listed)
{
    if (count > listed) {
        print_format("... and %" PRIu32 " more; --limit 0 lists all\n", count - listed);
    }
}

/* `names` ends with NULL, and each is `step` times the one before it. */
static struct weight_text scaled_text(double amount, double step, const char *const *names)
{
    struct weight_text result;
    int decimals = 0;

    for (; fabs(amount) >= step && names[1] != NULL; names++) {
        amount /= step;
        decimals = 2;
    }
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, amount, *names);
    return result;
}

struct weight_text weight_text(int64_t weight, struct slice type)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    struct weight_text result;
    struct slice unit;

    slice_cut_last(type, '/', &type, &unit);
    if (weight != 0 && unit_nanoseconds(unit) > 0) {
        return scaled_text((double)weight * (double)unit_nanoseconds(unit), 1000, times);
    }
    if (weight != 0 && slice_is(unit, "bytes")) {
        return scaled_text((double)weight, 1024, sizes);
    }
    snprintf(result.text, sizeof result.text, "%" PRId64, weight);
    return result;
}
