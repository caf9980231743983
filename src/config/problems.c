#include "config/problems.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { MAX_LISTED_PROBLEMS = 100 };

PRINTF_LIKE(4, 0)
static void describe(struct buffer *out, const struct node *at, const char *path,
                     const char *format, va_list args)
{
    SCOPED_BUFFER(line, 4 * KIB, NULL);

    if (at != NULL && at->source != NULL) {
        buffer_printf(&line, "%.1000s", at->source);
        if (at->line > 0) {
            buffer_printf(&line, ":%u", at->line);
        }
        buffer_append_string(&line, ": ");
    }
    if (path != NULL && path[0] != '\0') {
        buffer_printf(&line, "%.1000s: ", path);
    }
    char message[ERROR_MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, args);
    buffer_append_string(&line, message);
    text_append_printable(out, buffer_slice(&line));
}

void problem_add(struct problems *problems, const struct node *at, const char *path,
                 const char *format, ...)
{
    va_list args;

    if (problems->count++ < MAX_LISTED_PROBLEMS) {
        va_start(args, format);
        describe(problems->errors, at, path, format, args);
        va_end(args);
        buffer_append_byte(problems->errors, '\n');
    }
}

void problem_warn(struct problems *problems, const struct node *at, const char *path,
                  const char *format, ...)
{
    SCOPED_BUFFER(line, 16 * KIB, NULL);
    va_list args;

    va_start(args, format);
    describe(&line, at, path, format, args);
    va_end(args);
    if (problems->warnings.len < MAX_LISTED_PROBLEMS) {
        (void)VECTOR_APPEND(problems->arena, &problems->warnings,
                            arena_string(problems->arena, buffer_slice(&line)));
    }
}

const char *config_path(struct arena *arena, const char *parent, const char *key)
{
    if (key == NULL || parent == NULL || parent[0] == '\0') {
        return key != NULL ? key : parent;
    }
    return arena_format(arena, "%s::%.200s", parent, key);
}
