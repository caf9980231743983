/* Detects the host of the relay's own container, by asking the container engine. */
#include <sys/utsname.h>

#include "processor/resource_detection/detection.h"

/* A container's host name is the start of its id, unless the user has chosen one. */
static void detect_container(struct detection *detection, const char *endpoint)
{
    struct utsname system = {0};

    uname(&system);
    struct slice path = arena_printf(&detection->arena, "/containers/%s/json", system.nodename);
    json_auto_t *container = detection_ask_json(
        detection, &(struct question){.endpoint = endpoint, .path = (const char *)path.data},
        "Name");
    struct slice name = json_text(container, "Name");

    slice_strip_prefix(&name, "/");
    detection_set(detection, "container.name", name);
    detection_set(detection, "container.image.name",
                  json_text(json_object_get(container, "Config"), "Image"));
}

static void detect(struct detection *detection)
{
    const char *endpoint = environment_or("DOCKER_HOST", "unix:///var/run/docker.sock");
    json_auto_t *info = detection_ask_json(
        detection, &(struct question){.endpoint = endpoint, .path = "/info"}, "Name");

    detection_set(detection, "host.name", json_text(info, "Name"));
    detection_set(detection, "os.type", json_text(info, "OSType"));
    if (detection_wants(detection, "container.name") ||
        detection_wants(detection, "container.image.name")) {
        detect_container(detection, endpoint);
    }
}

const struct detector docker_detector = {
    .name = "docker",
    .on = (const char *const[]){"host.name", "os.type", NULL},
    .off = (const char *const[]){"container.name", "container.image.name", NULL},
    .is_remote = true,
    .detect = detect,
};
