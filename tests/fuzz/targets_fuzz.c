/* A list of scrape targets, as JSON and as YAML. */
#include "base/utf8.h"
#include "discovery/target_groups.h"
#include "support/fuzz.h"

static void check_list(const struct target_list *list)
{
    struct target_list *copy = target_list_new();

    VECTOR_FOR_EACH (target, list->targets) {
        PROMISE(utf8_valid(target->address) && target->labels.len <= GROUP_MAX_LABELS);
        VECTOR_FOR_EACH (label, target->labels) {
            PROMISE(label->key.len > 0 && utf8_valid(label->key));
            PROMISE(label->value.string.len > 0 && utf8_valid(label->value.string));
        }
    }
    target_list_copy_file(copy, list, SLICE("file"));
    PROMISE(target_lists_equal(copy, list));
    target_list_unref(copy);
}

void fuzz_one(struct slice input)
{
    for (int is_json = 0; is_json < 2; is_json++) {
        struct target_list *list = target_list_new();
        struct error err;
        enum status status = is_json ? target_groups_read_json(input, SLICE("file"), list, &err)
                                     : target_groups_read_yaml(input, SLICE("file"), list, &err);

        PROMISE(status == STATUS_OK || list->targets.len == 0);
        check_list(list);
        target_list_unref(list);
    }
}
