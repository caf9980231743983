#include "codec/flamegraph/html.h"

#include <openssl/sha.h>

#include "base/text.h"
#include "codec/flamegraph/assets.h"
#include "codec/flamegraph/tree.h"
#include "codec/format.h"
#include "profile/default_type.h"

/* The line of file.html that the generated head replaces. */
#define PLACEHOLDER "<!-- policy, style, data and script -->"

enum { NANOSECONDS_IN_MILLISECOND = 1000 * 1000 };

/* What one file shows. */
struct page {
    struct flame_source shown;
    struct flame_source base; /* Without profiles, unless the file is a comparison. */
    struct profile_cursor lead;
    struct flame flame;
};

static const struct change_kind stacks_cut = {.class = CHANGE_SHAPED,
                                              .name = "flame_stacks_cut",
                                              .sentence =
                                                  "stacks were cut short to fit the flame graph"};

static const char *const styles[] = {"page.css", "flame.css", NULL};
/* Each script comes after those that it imports. */
static const char *const scripts[] = {"common.js",     "patch.js",        "address.js",
                                      "flame_tree.js", "flame_canvas.js", "function_table.js",
                                      "flame_view.js", "file.js",         NULL};

/* Appends the files without their import lines, since together they are one module. */
static void join_files(const char *const *names, struct buffer *out)
{
    for (; *names != NULL; names++) {
        struct slice rest = web_file(slice_from_string(*names));
        bool in_import = false;

        for (struct slice line; slice_next_field(&rest, '\n', &line);) {
            slice_strip_suffix(&line, "\r"); /* A browser hashes the text without it. */
            if (in_import || slice_starts_with(line, "import ")) {
                in_import = !slice_ends_with(line, ";");
            } else {
                buffer_append(out, line);
                buffer_append_byte(out, '\n');
            }
        }
    }
}

static void write_permission(struct buffer *out, const char *directive, struct slice text)
{
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};

    if (SHA256(text.data, text.len, digest) == NULL && out->failure == STATUS_OK) {
        out->failure = STATUS_NO_MEMORY;
    }
    buffer_printf(out, "; %s 'sha256-", directive);
    base64_encode(slice_of(digest, sizeof digest), true, out);
    buffer_append_byte(out, '\'');
}

static void write_source(const char *key, struct flame_source source, struct json_writer *json)
{
    struct time_range range = profiles_time_range(source.profiles);

    json_put_open(json, key, '{');
    json_put_text(json, "name", source.name);
    json_put_count(json, "start", range.start / NANOSECONDS_IN_MILLISECOND);
    json_put_count(json, "end", range.end / NANOSECONDS_IN_MILLISECOND);
    json_put_close(json, '}');
}

static void write_data(const struct page *page, struct json_writer *json)
{
    json_put_open(json, NULL, '{');
    write_source("source", page->shown, json);
    if (page->base.profiles != NULL) {
        write_source("base_source", page->base, json);
    }
    flame_write_members(&page->flame, json);
    json_put_close(json, '}');
}

static void write_head(const struct page *page, struct slice style, struct slice script,
                       struct buffer *out)
{
    buffer_append_string(out, "<meta http-equiv=\"Content-Security-Policy\" "
                              "content=\"default-src 'none'; base-uri 'none'; form-action 'none'");
    write_permission(out, "style-src", style);
    write_permission(out, "script-src", script);
    buffer_printf(out, "\">\n<style>" SLICE_FMT "</style>\n", SLICE_ARG(style));
    buffer_printf(out, "<script type=\"module\">" SLICE_FMT "</script>\n", SLICE_ARG(script));
    buffer_append_string(out, "<script type=\"application/json\" id=\"data\">");
    write_data(page, &(struct json_writer){.out = out});
    buffer_append_string(out, "</script>");
}

static enum status write_page(const struct page *page, struct buffer *out, struct error *err)
{
    struct slice rest = web_file(SLICE("file.html"));
    SCOPED_BUFFER(text, SIZE_MAX, out->meter);

    join_files(styles, &text);
    size_t style_len = text.len;
    join_files(scripts, &text);
    for (struct slice line; slice_next_field(&rest, '\n', &line);) {
        if (slice_is(slice_trim(line), PLACEHOLDER)) {
            write_head(page, slice_head(buffer_slice(&text), style_len),
                       slice_skip(buffer_slice(&text), style_len), out);
        } else {
            buffer_append(out, line);
        }
        buffer_append_byte(out, '\n');
    }
    if (buffer_check(&text, err) != STATUS_OK) {
        return err->status;
    }
    return buffer_check(out, err);
}

static enum status build_flame(struct page *page, struct error *err)
{
    flame_lead_with(&page->flame, page->shown.profiles, page->lead);
    if (flame_add(&page->flame, FLAME_SHOWN, page->shown.profiles, err) != STATUS_OK) {
        return err->status;
    }
    return page->base.profiles != NULL
               ? flame_add(&page->flame, FLAME_BASE, page->base.profiles, err)
               : STATUS_OK;
}

static enum status encode_page(struct page *page, struct buffer *out, struct changes *changes,
                               struct error *err)
{
    SCRATCH_ARENA(scratch, page->shown.profiles->arena);

    flame_init(&page->flame, &scratch, page->base.profiles != NULL);
    enum status status =
        build_flame(page, err) == STATUS_OK ? write_page(page, out, err) : err->status;
    changes_add(changes, &stacks_cut, page->flame.stacks_cut);
    return status;
}

enum status flame_html_compare(struct flame_source base, struct flame_source changed,
                               struct slice sample_type, struct buffer *out,
                               struct changes *changes, struct error *err)
{
    struct page page = {.shown = changed, .base = base};

    if (profiles_choose_type(changed.profiles, sample_type, &page.lead, err) != STATUS_OK) {
        page.lead = profiles_default_type(changed.profiles);
    }
    return encode_page(&page, out, changes, err);
}

static enum status html_encode(const struct profiles *profiles,
                               const struct encode_options *options, struct buffer *out,
                               struct changes *changes, struct error *err)
{
    struct page page = {.shown = {.profiles = profiles, .name = options->source},
                        .lead = options->shown};

    return encode_page(&page, out, changes, err);
}

const struct format_type html_format = {.name = "html", .adds_up = true, .encode = html_encode};
