#include "component/secret_file.h"

#include "base/utf8.h"
#include "os/file.h"
#include "telemetry/clock.h"

#define MAX_SIZE (1 * MIB)

static struct slice content_of(const struct buffer *file)
{
    struct slice text = buffer_slice(file);

    slice_strip_prefix(&text, UTF8_BOM);
    text = slice_trim(text);
    /* A program may have written a C string's end too. */
    while (text.len > 0 && text.data[text.len - 1] == '\0') {
        text = slice_trim(slice_head(text, text.len - 1));
    }
    return text;
}

static enum status check_content(const struct buffer *file, struct error *err)
{
    struct slice text = content_of(file);

    if (looks_like_utf16(buffer_slice(file))) {
        return error_set(err, STATUS_INVALID, SAVED_AS_UTF16);
    }
    if (text.len == 0) {
        return error_set(err, STATUS_INVALID, "it is empty");
    }
    /* A token would end at a NUL, and only its start would have to be guessed. */
    return memchr(text.data, '\0', text.len) == NULL
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "it has a NUL byte");
}

enum status secret_file_refresh(struct secret_file *file, struct error *err)
{
    int64_t now = clock_steady();
    struct buffer text;

    if (file->text.len > 0 && !file->failed && now - file->read_at < SECOND) {
        return STATUS_OK;
    }
    file->read_at = now;
    buffer_init(&text, MAX_SIZE, NULL);
    file->failed =
        file_read(file->path, &text, err) != STATUS_OK || check_content(&text, err) != STATUS_OK;
    if (file->failed) {
        buffer_deinit(&text);
        return error_prefix(err, "%s", file->path);
    }
    buffer_deinit(&file->text);
    file->text = text;
    return STATUS_OK;
}

void secret_file_deinit(struct secret_file *file)
{
    buffer_deinit(&file->text);
}

struct slice secret_file_text(const struct secret_file *file)
{
    return content_of(&file->text);
}

enum status secret_file_value(struct secret_file *file, const char *configured, struct slice *value,
                              struct error *err)
{
    if (file->path[0] == '\0') {
        *value = slice_from_string(configured);
        return STATUS_OK;
    }
    if (secret_file_refresh(file, err) != STATUS_OK && file->text.len == 0) {
        return err->status;
    }
    *value = secret_file_text(file);
    return STATUS_OK;
}
