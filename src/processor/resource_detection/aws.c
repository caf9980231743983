/* Detects an EC2 instance, and a pod of EKS. */
#include "base/text.h"
#include "processor/resource_detection/detection.h"

#define SERVICE_ACCOUNT_TOKEN "/var/run/secrets/kubernetes.io/serviceaccount/token"
#define TAGS_PATH "/latest/meta-data/tags/instance"
#define INSTANCE_KEYS                                                                          \
    "cloud.account.id", "cloud.region", "cloud.availability_zone", "host.id", "host.image.id", \
        "host.type", "host.name"

/* A request with a session's token. The token's answer may not reach a container, whose network is
 * one hop too far. The service may then answer without one. */
static struct question question_for(struct detection *detection, const char *path)
{
    const char *endpoint = environment_or("AWS_EC2_METADATA_SERVICE_ENDPOINT", METADATA_ENDPOINT);
    struct question session = {
        .endpoint = endpoint,
        .method = "PUT",
        .path = "/latest/api/token",
        .header = HTTP_HEADER("x-aws-ec2-metadata-token-ttl-seconds", SLICE("300")),
        .may_go_unanswered = true};

    if (slice_is_nocase(environment_text("AWS_EC2_METADATA_DISABLED"), "true")) {
        detection_fail(detection, "AWS_EC2_METADATA_DISABLED is set");
    }
    struct slice token = detection_ask(detection, &session);

    return (struct question){.endpoint = endpoint,
                             .path = path,
                             .header = HTTP_HEADER("x-aws-ec2-metadata-token", token)};
}

static struct slice get(struct detection *detection, const char *path)
{
    struct question question = question_for(detection, path);

    return detection_ask(detection, &question);
}

static void detect_instance(struct detection *detection)
{
    struct question question =
        question_for(detection, "/latest/dynamic/instance-identity/document");
    json_auto_t *identity = detection_ask_json(detection, &question, "instanceId");

    detection_set(detection, "cloud.account.id", json_text(identity, "accountId"));
    detection_set(detection, "cloud.region", json_text(identity, "region"));
    detection_set(detection, "cloud.availability_zone", json_text(identity, "availabilityZone"));
    detection_set(detection, "host.id", json_text(identity, "instanceId"));
    detection_set(detection, "host.image.id", json_text(identity, "imageId"));
    detection_set(detection, "host.type", json_text(identity, "instanceType"));
    detection_set(detection, "host.name", get(detection, "/latest/meta-data/hostname"));
}

/* An instance that shows its tags cannot have one whose key would need escaping in a path. */
static void detect_tags(struct detection *detection)
{
    struct slice keys = get(detection, TAGS_PATH);

    for (struct slice key; slice_next_field(&keys, '\n', &key);) {
        struct slice path =
            arena_printf(&detection->arena, TAGS_PATH "/" SLICE_FMT, SLICE_ARG(key));

        if (http_header_value_valid(key) && !slice_contains(key, " ") &&
            detection_wants_tag(detection, key)) {
            detection_set_tag(detection, key, get(detection, (const char *)path.data));
        }
    }
}

static void detect_ec2(struct detection *detection)
{
    detection_set(detection, "cloud.provider", SLICE("aws"));
    detection_set(detection, "cloud.platform", SLICE("aws_ec2"));
    detect_instance(detection);
    if (detection->settings->tags.len > 0) {
        detect_tags(detection);
    }
}

const struct detector ec2_detector = {
    .name = "ec2",
    .on = (const char *const[]){"cloud.provider", "cloud.platform", INSTANCE_KEYS, NULL},
    .is_remote = true,
    .detect = detect_ec2,
};

/* The middle part of the pod's token names the cluster's issuer. */
static bool token_is_from_eks(struct detection *detection)
{
    struct slice claims = detection_read_file(detection, SERVICE_ACCOUNT_TOKEN);
    uint8_t *text = arena_alloc(&detection->arena, claims.len);
    struct slice other;
    size_t len;

    return text != NULL && slice_cut(claims, '.', &other, &claims) &&
           slice_cut(claims, '.', &claims, &other) && base64_decode(claims, text, &len) &&
           (slice_contains(slice_of(text, len), "//oidc.eks.") ||
            slice_contains(slice_of(text, len), "//oidc-eks."));
}

static bool runs_on_eks(struct detection *detection)
{
    return environment_text("KUBERNETES_SERVICE_HOST").len > 0 &&
           (slice_contains(environment_text("AWS_WEB_IDENTITY_TOKEN_FILE"), "eks.amazonaws.com") ||
            slice_contains(environment_text("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
                           "eks-pod-identity") ||
            token_is_from_eks(detection));
}

/* Many clusters keep pods from the node's metadata service, so it is asked only on demand. */
static void detect_node(struct detection *detection)
{
    bool wanted = false;

    for (const char *const *key = eks_detector.off; *key != NULL; key++) {
        wanted |= detection_wants(detection, *key);
    }
    if (wanted) {
        detect_instance(detection);
        detection_set(detection, "k8s.cluster.name", get(detection, TAGS_PATH "/eks:cluster-name"));
    }
}

static void detect_eks(struct detection *detection)
{
    if (!runs_on_eks(detection)) {
        detection_fail(detection, "this is not a pod of EKS");
        return;
    }
    detection_set(detection, "cloud.provider", SLICE("aws"));
    detection_set(detection, "cloud.platform", SLICE("aws_eks"));
    detect_node(detection);
    if (!detection_is_required(detection)) {
        detection->error.status = STATUS_OK; /* It is EKS, whatever the node says. */
    }
}

const struct detector eks_detector = {
    .name = "eks",
    .on = (const char *const[]){"cloud.provider", "cloud.platform", NULL},
    .off = (const char *const[]){INSTANCE_KEYS, "k8s.cluster.name", NULL},
    .is_remote = true,
    .detect = detect_eks,
};
