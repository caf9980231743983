#include "service/dry_run.h"

#include "os/file.h"
#include "pipeline/graph.h"
#include "service/runtime.h"

static enum status check_log(const struct log_settings *logs, struct error *err)
{
    static const char *const paths[] = {"stderr"};

    VECTOR_FOR_EACH (path, logs->output_paths) {
        if (log_path_is_file(*path) && file_check_writable(*path, false, err) != STATUS_OK) {
            return error_prefix(err, "the log");
        }
    }
    return log_configure(
        &(struct log_options){.level = LEVEL_WARN, .paths = paths, .path_count = 1}, err);
}

enum status service_dry_run(const struct settings *settings, struct error *err)
{
    struct runtime runtime;
    struct graph *graph = NULL;
    enum status status = runtime_init(&runtime, err);

    runtime.is_dry_run = true;
    if (status == STATUS_OK) {
        status = check_log(&settings->telemetry->logs, err);
    }
    if (status == STATUS_OK) {
        status = graph_new(&settings->graph, &runtime, NULL, &graph, err);
    }
    graph_free(graph);
    runtime_deinit(&runtime);
    return status;
}
