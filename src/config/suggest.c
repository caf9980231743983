#include "config/suggest.h"

#include <ctype.h>

enum { MAX_NAME = 64, MAX_EDITS = 3 };

static bool alike(uint8_t a, uint8_t b)
{
    return tolower(a) == tolower(b);
}

/* Counts insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(struct slice a, struct slice b)
{
    uint8_t cost[MAX_NAME + 1][MAX_NAME + 1];

    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int least = cost[i - 1][j - 1] + !alike(a.data[i - 1], b.data[j - 1]);

            least = MIN(least, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && alike(a.data[i - 1], b.data[j - 2]) &&
                alike(a.data[i - 2], b.data[j - 1])) {
                least = MIN(least, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a.len][b.len];
}

struct suggestion suggestion_for(struct slice written)
{
    size_t allowed = MIN(MAX(written.len / 3, 1), MAX_EDITS);

    return (struct suggestion){.written = written, .to_beat = allowed + 1};
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    struct slice name = slice_from_string(candidate);

    if (name.len > MAX_NAME || suggestion->written.len > MAX_NAME) {
        return;
    }
    size_t distance = edit_distance(suggestion->written, name);

    if (distance < suggestion->to_beat) {
        suggestion->best = candidate;
        suggestion->to_beat = distance;
    }
}

const char *suggestion_text(const struct suggestion *suggestion, struct arena *arena)
{
    return suggestion->best != NULL
               ? arena_format(arena, "; did you mean \"%s\"?", suggestion->best)
               : "";
}
