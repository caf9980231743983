#include "codec/flamegraph/assets.h"

#define WEB_FILES(X)                          \
    X(address_js, "address.js")               \
    X(common_js, "common.js")                 \
    X(faults_js, "faults.js")                 \
    X(file_html, "file.html")                 \
    X(file_js, "file.js")                     \
    X(flame_css, "flame.css")                 \
    X(flame_canvas_js, "flame_canvas.js")     \
    X(flame_tree_js, "flame_tree.js")         \
    X(flame_view_js, "flame_view.js")         \
    X(function_table_js, "function_table.js") \
    X(icon_svg, "icon.svg")                   \
    X(page_css, "page.css")                   \
    X(patch_js, "patch.js")                   \
    X(profiles_js, "profiles.js")             \
    X(status_css, "status.css")               \
    X(status_html, "status.html")             \
    X(status_js, "status.js")                 \
    X(status_parts_js, "status_parts.js")     \
    X(timeline_js, "timeline.js")             \
    X(welcome_js, "welcome.js")

/* The path is from the root of the repository, where make runs. */
#define EMBED(symbol, name)                                                    \
    __asm__(".pushsection .rodata\n"                                           \
            "web_" #symbol ":\n"                                               \
            ".incbin \"src/web/" name "\"\n"                                   \
            "web_" #symbol "_end:\n"                                           \
            ".popsection");                                                    \
    extern const uint8_t web_##symbol[] __attribute__((visibility("hidden"))); \
    extern const uint8_t web_##symbol##_end[] __attribute__((visibility("hidden")));

#define ENTRY(symbol, file) {.name = (file), .start = web_##symbol, .end = web_##symbol##_end},

WEB_FILES(EMBED)

struct slice web_file(struct slice name)
{
    static const struct {
        const char *name;
        const uint8_t *start, *end;
    } files[] = {WEB_FILES(ENTRY)};

    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        if (slice_is(name, files[i].name)) {
            return slice_of(files[i].start, (uintptr_t)files[i].end - (uintptr_t)files[i].start);
        }
    }
    return slice_of(NULL, 0);
}
