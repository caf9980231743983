#include "receiver/pprof/pages.h"

#include <ctype.h>

#define ROOT "/debug/pprof"

enum { CPU, HEAP, ALLOCATIONS, GOROUTINES, MUTEX, BLOCK, FGPROF, KINDS };
enum { GO_DEFAULT_SECONDS = 30, MAX_SECONDS = 86400, MAX_PATHS = 16 };

#define DEFAULT_KINDS (1U << CPU | 1U << HEAP | 1U << ALLOCATIONS | 1U << GOROUTINES)

/* Go gives the mutex and block profiles the same sample types, and fgprof has the CPU profile's
 * `samples`. A backend would add those up. */
static const struct page kinds_of_go[KINDS] = {
    [CPU] = {.path = ROOT "/profile", .only = "", .qualifier = "", .time = TIME_CPU},
    [HEAP] = {.path = ROOT "/heap", .only = "inuse_", .qualifier = ""},
    [ALLOCATIONS] = {.path = ROOT "/heap", .cumulative = true, .only = "alloc_", .qualifier = ""},
    [GOROUTINES] = {.path = ROOT "/goroutine", .only = "", .qualifier = ""},
    [MUTEX] = {.path = ROOT "/mutex", .cumulative = true, .only = "", .qualifier = "mutex_"},
    [BLOCK] = {.path = ROOT "/block", .cumulative = true, .only = "", .qualifier = "block_"},
    [FGPROF] = {.path = "/debug/fgprof", .only = "time", .qualifier = "", .time = TIME_WALL},
};
static const char *const kind_names[KINDS] = {"cpu",   "heap",  "allocations", "goroutines",
                                              "mutex", "block", "fgprof"};

unsigned profile_kind_bit(const char *name)
{
    for (unsigned kind = 0; kind < KINDS; kind++) {
        if (strcmp(name, kind_names[kind]) == 0) {
            return 1U << kind;
        }
    }
    return 0;
}

enum status profiles_check_names(struct config_strings names, struct error *err)
{
    VECTOR_FOR_EACH (name, names) {
        if (profile_kind_bit(*name) == 0) {
            return error_set(
                err, STATUS_INVALID,
                "\"%s\" is none of cpu, heap, allocations, goroutines, mutex, block or fgprof",
                *name);
        }
    }
    return STATUS_OK;
}

enum status pages_check_paths(struct config_strings paths, struct error *err)
{
    VECTOR_FOR_EACH (path, paths) {
        const char *end = *path;

        while (isgraph((unsigned char)*end) && *end != '#') {
            end++;
        }
        if (**path != '/' || *end != '\0') {
            return error_set(err, STATUS_INVALID,
                             "a page must be a URL's path, which starts with a slash");
        }
    }
    return paths.len <= MAX_PATHS
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "more than the limit of %d pages", MAX_PATHS);
}

bool path_names_profile(struct slice path, bool by_default)
{
    slice_strip_suffix(&path, "/");
    return path.len > 0 && !slice_ends_with(path, ROOT) &&
           (by_default || slice_contains(path, ROOT "/"));
}

struct slice path_prefix(struct slice path, bool names_profile)
{
    struct slice folder = path;
    struct slice name;

    if (names_profile) {
        slice_cut_last(path, '/', &folder, &name);
    }
    slice_strip_suffix(&folder, "/");
    return slice_strip_suffix(&folder, ROOT) || !names_profile ? folder : SLICE("");
}

bool pages_are_same(const struct page *a, const struct page *b)
{
    return strcmp(a->path, b->path) == 0 ||
           (a->recording > 0 && b->recording > 0 &&
            slice_equal(slice_before(slice_from_string(a->path), '?'),
                        slice_before(slice_from_string(b->path), '?')));
}

bool page_is_beside_cpu(const struct scrape_options *options, const struct page *page)
{
    VECTOR_FOR_EACH (other, options->pages) {
        if (other->time > page->time) {
            return true;
        }
    }
    return false;
}

/* 0 if the query does not say. */
static int64_t seconds_in(struct slice query)
{
    struct slice rest = slice_skip(query, 1);
    uint64_t seconds;

    for (struct slice field; slice_next_field(&rest, '&', &field);) {
        if (slice_strip_prefix(&field, "seconds=") && slice_to_u64(field, &seconds)) {
            return (int64_t)MIN(seconds, MAX_SECONDS);
        }
    }
    return 0;
}

void pages_add_url(struct scrape_options *options, const struct url *url, struct arena *arena)
{
    static const char *const counting[] = {"/heap", "/allocs", "/mutex", "/block"};
    struct slice path =
        arena_printf(arena, SLICE_FMT SLICE_FMT, SLICE_ARG(url->path), SLICE_ARG(url->query));
    struct page page = {.path = (const char *)path.data,
                        .recording = seconds_in(url->query) * SECOND,
                        .only = "",
                        .qualifier = ""};

    /* With `seconds`, Go answers with a difference of its own. */
    for (size_t i = 0; i < ARRAY_LEN(counting); i++) {
        page.cumulative |= page.recording == 0 && slice_ends_with(url->path, counting[i]);
    }
    if (page.recording == 0 && slice_ends_with(url->path, "/profile")) {
        page.recording = GO_DEFAULT_SECONDS * SECOND;
    }
    (void)VECTOR_APPEND(arena, &options->pages, page);
}

/* The page gets the base address's prefix and query. */
static void add_page(struct scrape_options *options, const struct page_site *site, struct page page,
                     struct slice path)
{
    struct arena *arena = site->arena;
    struct slice shared_query = slice_skip(site->url->query, 1);

    page.recording = seconds_in(slice_skip(path, slice_before(path, '?').len)) * SECOND;
    page.cumulative &= page.recording == 0; /* With `seconds`, Go gives a difference of its own. */
    if (page.time != TIME_NONE && page.recording == 0) {
        page.recording = site->recording;
        path = arena_printf(arena, SLICE_FMT "%sseconds=%lld", SLICE_ARG(path),
                            slice_contains(path, "?") ? "&" : "?", page.recording / SECOND);
    }
    if (shared_query.len > 0) {
        path = arena_printf(arena, SLICE_FMT "%s" SLICE_FMT, SLICE_ARG(path),
                            slice_contains(path, "?") ? "&" : "?", SLICE_ARG(shared_query));
    }
    struct slice prefix = path_prefix(site->url->path, false);

    page.path = arena_format(arena, SLICE_FMT SLICE_FMT, SLICE_ARG(prefix), SLICE_ARG(path));
    VECTOR_FOR_EACH (other, options->pages) {
        if (pages_are_same(other, &page)) {
            return;
        }
    }
    (void)VECTOR_APPEND(arena, &options->pages, page);
}

void pages_add_kinds(struct scrape_options *options, const struct page_site *site, unsigned kinds)
{
    kinds = kinds != 0 ? kinds : DEFAULT_KINDS;
    for (unsigned kind = 0; kind < KINDS; kind++) {
        struct page page = kinds_of_go[kind];

        /* One answer has both the heap and the allocations. */
        if (!(kinds >> kind & 1) || (kind == HEAP && (kinds >> ALLOCATIONS & 1))) {
            continue;
        }
        if (kind == ALLOCATIONS && (kinds >> HEAP & 1)) {
            page.only = "";
        }
        add_page(options, site, page, slice_from_string(page.path));
    }
}

/* The last part of the path. The pages of godeltaprof, such as "delta_heap", are differences. */
static struct slice page_name(struct slice path, bool *is_difference)
{
    struct slice name = slice_last_field(slice_before(path, '?'), '/');

    *is_difference |= slice_strip_prefix(&name, "delta_");
    return name;
}

void pages_add_path(struct scrape_options *options, const struct page_site *site, struct slice path,
                    struct slice like)
{
    struct page page = {.only = "", .qualifier = ""};
    bool is_difference = false;
    struct slice name = page_name(like, &is_difference);

    for (unsigned kind = 0; kind < KINDS; kind++) {
        if (slice_equal(name,
                        page_name(slice_from_string(kinds_of_go[kind].path), &is_difference))) {
            page = kinds_of_go[kind];
        }
    }
    if (slice_is(name, "heap") || slice_is(name, "allocs")) {
        page = (struct page){.cumulative = true, .only = "", .qualifier = ""};
    }
    page_name(path, &is_difference);
    page.cumulative &= !is_difference;
    add_page(options, site, page, path);
}
