/* Writes a flame graph as one HTML file that loads nothing else. The graph of one model is the
 * format "html". */
#ifndef CODEC_FLAMEGRAPH_HTML_H
#define CODEC_FLAMEGRAPH_HTML_H

#include "profile/changes.h"
#include "profile/model.h"

struct flame_source {
    /* Valid. All its samples are added up, so earlier levels and `drop_frames` must be gone. */
    const struct profiles *profiles;
    struct slice name; /* What the file calls it, such as a path or a selection; may be empty. */
};

/* Appends a differential flame graph: the stacks of both, coloured by how each frame's share in
 * `changed` differs from its share in `base`. It opens with `sample_type`, which is TYPE or
 * TYPE/UNIT; if that is empty or `changed` lacks it, with the default type. */
MUST_CHECK enum status flame_html_compare(struct flame_source base, struct flame_source changed,
                                          struct slice sample_type, struct buffer *out,
                                          struct changes *changes, struct error *err);

#endif
