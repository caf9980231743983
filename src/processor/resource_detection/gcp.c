/* Detects Google's Compute Engine, Kubernetes Engine and Cloud Run. */
#include "processor/resource_detection/detection.h"

static struct slice get(struct detection *detection, const char *name)
{
    struct arena *arena = &detection->arena;
    struct slice host = environment_text("GCE_METADATA_HOST");
    struct question question = {
        .endpoint = host.len > 0 ? arena_format(arena, "http://" SLICE_FMT, SLICE_ARG(host))
                                 : METADATA_ENDPOINT,
        .path = arena_format(arena, "/computeMetadata/v1/%s", name),
        .header = HTTP_HEADER("metadata-flavor", SLICE("Google"))};

    return detection_ask(detection, &question);
}

/* A zone is its region and a letter, as in europe-west1-b. `place` may be the end of a path. */
static void set_place(struct detection *detection, struct slice place)
{
    struct slice region;
    struct slice last;

    place = slice_last_field(place, '/');
    bool is_zone = slice_cut_last(place, '-', &region, &last) && slice_contains(region, "-");

    detection_set(detection, "cloud.availability_zone", is_zone ? place : SLICE(""));
    detection_set(detection, "cloud.region", is_zone ? region : place);
}

/* projects/NUMBER/{zones,regions}/PLACE/instanceGroupManagers/NAME */
static void detect_group(struct detection *detection)
{
    struct slice path = get(detection, "instance/attributes/created-by");
    struct slice parts[6] = {0};

    for (size_t i = 0; i < ARRAY_LEN(parts) && slice_next_field(&path, '/', &parts[i]); i++) {
    }
    if (slice_is(parts[4], "instanceGroupManagers")) {
        detection_set(detection, "gcp.gce.instance_group_manager.name", parts[5]);
        detection_set(detection,
                      slice_is(parts[2], "zones") ? "gcp.gce.instance_group_manager.zone"
                                                  : "gcp.gce.instance_group_manager.region",
                      parts[3]);
    }
}

static void detect_machine(struct detection *detection)
{
    struct slice location = environment_text("KUBERNETES_SERVICE_HOST").len > 0
                                ? get(detection, "instance/attributes/cluster-location")
                                : SLICE("");

    detection_set(detection, "host.id", get(detection, "instance/id"));
    detection_set(detection, "host.name", get(detection, "instance/name"));
    detection_set(detection, "host.type", get(detection, "instance/machine-type"));
    if (location.len > 0) {
        detection_set(detection, "cloud.platform", SLICE("gcp_kubernetes_engine"));
        detection_set(detection, "k8s.cluster.name",
                      get(detection, "instance/attributes/cluster-name"));
        set_place(detection, location);
        return;
    }
    detection_set(detection, "cloud.platform", SLICE("gcp_compute_engine"));
    detection_set(detection, "gcp.gce.instance.name", get(detection, "instance/name"));
    detection_set(detection, "gcp.gce.instance.hostname", get(detection, "instance/hostname"));
    set_place(detection, get(detection, "instance/zone"));
    detect_group(detection);
}

static void detect_cloud_run(struct detection *detection, struct slice name)
{
    bool is_function = environment_text("FUNCTION_TARGET").len > 0;

    detection_set(detection, "cloud.platform",
                  is_function ? SLICE("gcp_cloud_functions") : SLICE("gcp_cloud_run"));
    detection_set(detection, "faas.name", name);
    detection_set(detection, "faas.version", environment_text("K_REVISION"));
    detection_set(detection, "faas.instance", get(detection, "instance/id"));
    detection_set(detection, "gcp.cloud_run.job.execution",
                  environment_text("CLOUD_RUN_EXECUTION"));
    detection_set(detection, "gcp.cloud_run.job.task_index",
                  environment_text("CLOUD_RUN_TASK_INDEX"));
    set_place(detection, get(detection, "instance/region"));
}

static void detect(struct detection *detection)
{
    struct slice project = get(detection, "project/project-id");
    struct slice service =
        slice_from_string(environment_or("K_SERVICE", environment_or("CLOUD_RUN_JOB", "")));

    /* Some other server may answer any path with a page. */
    if (project.len == 0 || slice_contains(project, "<") || slice_contains(project, "{")) {
        detection_fail(detection, "the service names no project");
        return;
    }
    detection_set(detection, "cloud.provider", SLICE("gcp"));
    detection_set(detection, "cloud.account.id", project);
    if (service.len > 0 && environment_text("KUBERNETES_SERVICE_HOST").len == 0) {
        detect_cloud_run(detection, service);
    } else {
        detect_machine(detection);
    }
}

const struct detector gcp_detector = {
    .name = "gcp",
    .on =
        (const char *const[]){
            "cloud.provider", "cloud.platform", "cloud.account.id", "cloud.region",
            "cloud.availability_zone", "host.id", "host.name", "host.type", "k8s.cluster.name",
            "faas.name", "faas.version", "faas.instance", "gcp.cloud_run.job.execution",
            "gcp.cloud_run.job.task_index", "gcp.gce.instance_group_manager.name",
            "gcp.gce.instance_group_manager.region", "gcp.gce.instance_group_manager.zone", NULL},
    .off = (const char *const[]){"gcp.gce.instance.name", "gcp.gce.instance.hostname", NULL},
    .is_remote = true,
    .detect = detect,
};
