#include "pipeline/processor.h"

enum mode { MODE_REPAIR, MODE_STRICT };

struct settings {
    enum mode mode;
};

static const char *const modes[] = {"repair", "strict", NULL};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, mode, CONFIG_CHOICE), .choices = modes, .initial = "repair",
     .help =
         "With `strict`, this pipeline's receivers refuse a request that breaks a \"must\" rule."},
    {0},
};

static const struct config_schema schema = {.size = sizeof(struct settings), .keys = keys};

static void configure(const struct component *self, struct pipeline_options *options)
{
    options->strict |= ((const struct settings *)self->settings)->mode == MODE_STRICT;
}

static const struct processor_ops ops = {.configure = configure, .is_brief = true};

const struct component_type validate_processor = {
    .kind = KIND_PROCESSOR,
    .name = "validate",
    .help = "Chooses between repairing and refusing. Every profiles pipeline repairs, whether or "
            "not it lists this.",
    .schema = &schema,
    .signals = SIGNALS_PROFILES,
    .processor = &ops,
};
