#include "pipeline/job/loop.h"

#include "os/thread_pool.h"
#include "pipeline/graph_internal.h"
#include "telemetry/clock.h"

/* Jobs get half of the loop's time, and what they leave unused adds up to this much. */
#define MAX_SAVED_TIME (4 * MILLISECOND)

/* About what gzip makes of a request. */
enum { USUAL_COMPRESSION = 3 };

static bool pipeline_is_brief(const struct pipeline *pipeline)
{
    VECTOR_FOR_EACH (processor, pipeline->processors) {
        if (!(*processor)->type->processor->is_brief || (*processor)->outgrew_loop) {
            return false;
        }
    }
    return pipeline->connections.len == 0;
}

/* Presets and other encodings can multiply a request, and high levels are slow. */
static bool submission_is_brief(const struct submission *submission)
{
    const struct exporter_settings *settings = submission->node->info.settings;
    const struct record_options *options = &submission->options;

    return submission->node->queue != NULL &&
           (settings == NULL || preset_of(settings->backend)->apply == NULL) &&
           options->encoding.format == &protobuf_format &&
           options->encoding.revision == REVISION_CURRENT && options->level <= 0;
}

static bool request_is_brief(const struct request *request, size_t size)
{
    size_t expansion = request->compression == COMPRESSION_NONE ? 1 : USUAL_COMPRESSION;

    return size * expansion <= LOOP_MAX_REQUEST && request->signal == SIGNAL_PROFILES &&
           request->decoding.format == &protobuf_format && request->prepare == NULL;
}

bool job_suits_loop(const struct job_work *work)
{
    bool suits = request_is_brief(work->request, work->body->len) &&
                 thread_pool_idle(work->receiver->runtime->workers);

    VECTOR_FOR_EACH (pipeline, work->pipelines) {
        suits = suits && pipeline_is_brief(*pipeline);
    }
    VECTOR_FOR_EACH (submission, work->submissions) {
        suits = suits && submission_is_brief(submission);
    }
    VECTOR_FOR_EACH (component, work->receiver->graph->components) {
        suits = suits && component->type->observer == NULL;
    }
    return suits;
}

bool job_process_on_loop(struct job_work *work)
{
    int64_t *resumes_at = &work->receiver->runtime->loop_jobs_resume_at;
    int64_t start = clock_steady();

    if (start < *resumes_at) {
        return false;
    }
    bool is_done = job_process_within(work, LOOP_MAX_REQUEST, LOOP_MAX_MEMORY);

    *resumes_at = MAX(*resumes_at, start - 2 * MAX_SAVED_TIME) + 2 * (clock_steady() - start);
    return is_done;
}
