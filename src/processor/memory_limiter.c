#include "component/host_limits.h"
#include "pipeline/processor.h"

#define NO_COLLECTOR "There is no garbage collector."
#define NO_SAMPLING "Memory is counted as it is taken, so it cannot pass the limit between checks."

struct settings {
    int64_t limit_mib, limit_percentage;
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, limit_mib, CONFIG_INT), .max = INT32_MAX,
     .help = "The process's memory budget for requests and queues, in MiB. Of several limiters, "
             "the smallest counts."},
    {CONFIG_KEY(struct settings, limit_percentage, CONFIG_INT), .max = 100,
     .help = "The budget as a percentage of the cgroup's or the machine's memory, if `limit_mib` "
             "is not set."},
    CONFIG_IGNORE("check_interval", NO_SAMPLING),
    CONFIG_IGNORE("spike_limit_mib", NO_SAMPLING),
    CONFIG_IGNORE("spike_limit_percentage", NO_SAMPLING),
    CONFIG_IGNORE("min_gc_interval_when_soft_limited", NO_COLLECTOR),
    CONFIG_IGNORE("min_gc_interval_when_hard_limited", NO_COLLECTOR),
    CONFIG_IGNORE("max_gc_interval_when_soft_limited", NO_COLLECTOR),
    CONFIG_IGNORE("max_gc_interval_when_hard_limited", NO_COLLECTOR),
    CONFIG_IGNORE("garbage_collector", NO_COLLECTOR),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    const struct settings *settings = block;

    if (settings->limit_mib == 0 && settings->limit_percentage == 0) {
        config_reject(check, NULL, "requires limit_mib or limit_percentage");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static void configure(const struct component *self, struct pipeline_options *options)
{
    const struct settings *settings = self->settings;
    size_t limit = settings->limit_mib > 0
                       ? (size_t)settings->limit_mib * MIB
                       : host_memory() / 100 * (size_t)settings->limit_percentage;

    options->memory_limit = options->memory_limit > 0 ? MIN(options->memory_limit, limit) : limit;
}

static const struct processor_ops ops = {.configure = configure, .is_brief = true};

const struct component_type memory_limiter_processor = {
    .kind = KIND_PROCESSOR,
    .name = "memory_limiter",
    .help = "Sets the memory budget, which is otherwise 512 MiB, or three quarters of a lower "
            "cgroup limit.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .processor = &ops,
};
