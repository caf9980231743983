/* Detects a virtual machine of Azure. */
#include "processor/resource_detection/detection.h"

static void detect(struct detection *detection)
{
    static const struct {
        const char *key, *member;
    } members[] = {
        {.key = "cloud.account.id", .member = "subscriptionId"},
        {.key = "cloud.region", .member = "location"},
        {.key = "cloud.availability_zone", .member = "zone"},
        {.key = "host.id", .member = "vmId"},
        {.key = "host.name", .member = "name"},
        {.key = "azure.vm.name", .member = "name"},
        {.key = "azure.vm.size", .member = "vmSize"},
        {.key = "azure.vm.scaleset.name", .member = "vmScaleSetName"},
        {.key = "azure.resourcegroup.name", .member = "resourceGroupName"},
    };
    struct question question = {.endpoint = METADATA_ENDPOINT,
                                .path =
                                    "/metadata/instance/compute?api-version=2021-12-13&format=json",
                                .header = HTTP_HEADER("metadata", SLICE("true"))};
    json_auto_t *compute = detection_ask_json(detection, &question, "vmId");
    const json_t *tags = json_object_get(compute, "tagsList");

    detection_set(detection, "cloud.provider", SLICE("azure"));
    detection_set(detection, "cloud.platform", SLICE("azure.vm"));
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        detection_set(detection, members[i].key, json_text(compute, members[i].member));
    }
    detection_set(detection, "host.name",
                  json_text(json_object_get(compute, "osProfile"), "computerName"));
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const json_t *tag = json_array_get(tags, i);

        if (detection_wants_tag(detection, json_text(tag, "name"))) {
            detection_set_tag(detection, json_text(tag, "name"), json_text(tag, "value"));
        }
    }
}

const struct detector azure_detector = {
    .name = "azure",
    .on = (const char *const[]){"cloud.provider", "cloud.platform", "cloud.account.id",
                                "cloud.region", "host.id", "host.name", "azure.vm.name",
                                "azure.vm.size", "azure.vm.scaleset.name",
                                "azure.resourcegroup.name", NULL},
    .off = (const char *const[]){"cloud.availability_zone", NULL},
    .is_remote = true,
    .detect = detect,
};
