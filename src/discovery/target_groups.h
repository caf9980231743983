/* Reads Prometheus's list of target groups, each of which has `targets` and their `labels`. It does
 * no I/O. */
#ifndef DISCOVERY_TARGET_GROUPS_H
#define DISCOVERY_TARGET_GROUPS_H

#include "discovery/target_list.h"

#define TARGET_GROUPS_MAX_TEXT (8 * MIB)

enum { GROUP_MAX_LABELS = 64, GROUP_MAX_LABEL_BYTES = 8192 };

/* These append the targets, with `file` as theirs. After a failure the list has none of them. Empty
 * text is a failure, since a file looks like that while it is rewritten. */
MUST_CHECK enum status target_groups_read_json(struct slice text, struct slice file,
                                               struct target_list *list, struct error *err);
MUST_CHECK enum status target_groups_read_yaml(struct slice text, struct slice file,
                                               struct target_list *list, struct error *err);

#endif
