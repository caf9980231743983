/* jansson refuses a whole document for one odd value, and has no memory limit. So a copy of the
 * text is first patched in place, and the size of its values is estimated on the way. */
#include "codec/json/load.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "codec/json/string.h"

/* About what jansson allocates for a container, and for each key or value in one. */
enum { CONTAINER_SIZE = 224, ITEM_SIZE = 96 };

/* `first` is the byte after the opening quote. Returns the byte after the string. */
static char *patch_string(char *first)
{
    char *end = first;

    while (*(end += strcspn(end, "\"\\")) == '\\') {
        end += end[1] != '\0' ? 2 : 1;
    }
    if (*end == '\0') {
        return end;
    }
    bool is_key = end[1 + strspn(end + 1, " \t\r\n")] == ':';

    json_replace_odd_escapes((uint8_t *)first, (size_t)(end - first), is_key);
    return end + 1;
}

/* Returns the byte after the number. */
static char *patch_number(char *first)
{
    size_t len = strspn(first, "+-.0123456789eE");
    bool is_integer = len == strspn(first, "-0123456789");

    errno = 0;
    if (is_integer ? strtoll(first, NULL, 10) != 0 && errno == ERANGE
                   : len >= strlen("1e309") && isinf(strtod(first, NULL))) {
        memset(first, ' ', len);
        memcpy(first, (char[]){'n', 'u', 'l', 'l'}, 4);
    }
    return first + len;
}

/* Returns the memory that the values will take. */
static size_t patch(char *at)
{
    size_t memory = 0;

    while (*at != '\0') {
        if (*at == '"') {
            at = patch_string(at + 1);
        } else if (*at == '-' || isdigit((uint8_t)*at)) {
            at = patch_number(at);
        } else {
            memory += *at == '{' || *at == '[' ? CONTAINER_SIZE : 0;
            memory += *at == ',' || *at == ':' ? ITEM_SIZE : 0;
            at++;
        }
    }
    return memory;
}

enum status json_load(struct slice text, size_t max_memory, json_t **root, struct error *err)
{
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    json_error_t fault;

    *root = NULL;
    slice_strip_prefix(&text, UTF8_BOM);
    text = utf8_valid(text) ? text : utf8_repair(&arena, text);
    char *copy = (char *)arena_string(&arena, text);

    if (arena_check(&arena, err) != STATUS_OK) {
        return err->status;
    }
    if (strlen(copy) != text.len) {
        return error_set(err, STATUS_MALFORMED, "invalid JSON: the text has a NUL byte");
    }
    if (patch(copy) > max_memory) {
        return error_memory(err, STATUS_TOO_LARGE);
    }
    *root = json_loads(copy, JSON_ALLOW_NUL | JSON_DECODE_ANY, &fault);
    if (*root == NULL) {
        return error_set(err, STATUS_MALFORMED, "invalid JSON in line %d, column %d: %s",
                         fault.line, fault.column, fault.text);
    }
    return STATUS_OK;
}
