#include "pipeline/job/order.h"

#include "pipeline/queue/sending_queue.h"

static bool is_divided(const struct job_work *work)
{
    VECTOR_FOR_EACH (submission, work->submissions) {
        if (submission_has_data(submission) && submission->covers.len < work->submissions.len) {
            return true;
        }
    }
    return false;
}

static enum outlook outlook_of(const struct submission *submission)
{
    if (submission->result.error.status != STATUS_OK) {
        return submission->result.retryable ? OUTLOOK_FULL : OUTLOOK_NONE;
    }
    if (submission->record.body != NULL) {
        return sending_queue_outlook(submission);
    }
    return submission->staged != NULL ? OUTLOOK_ROOM : OUTLOOK_NONE;
}

static bool is_covered(const struct job_work *work, const struct submission *submission)
{
    VECTOR_FOR_EACH (other, work->submissions) {
        if (other->outlook > submission->outlook && submission >= other->covers.at &&
            submission < other->covers.at + other->covers.len) {
            return true;
        }
    }
    return false;
}

enum turn job_order_submissions(struct job_work *work)
{
    enum turn first = TURN_USUAL;

    if (!is_divided(work)) {
        return first;
    }
    VECTOR_FOR_EACH (submission, work->submissions) {
        submission->outlook = outlook_of(submission);
    }
    VECTOR_FOR_EACH (submission, work->submissions) {
        bool is_full = submission->outlook == OUTLOOK_FULL;

        if ((is_full || submission->outlook == OUTLOOK_DOUBTFUL) && !is_covered(work, submission)) {
            submission->turn = is_full ? TURN_FULL : TURN_DOUBTFUL;
            first = MAX(first, submission->turn);
        }
    }
    return first;
}

bool job_refuse_early(struct job_work *work, enum turn turn)
{
    const struct job_result *refusal = NULL;

    VECTOR_FOR_EACH (submission, work->submissions) {
        if (submission->turn < turn) {
            continue;
        }
        if (submission->result.error.status == STATUS_OK) {
            return false;
        }
        refusal = submission->result.retryable ? &submission->result : refusal;
    }
    if (refusal != NULL) {
        work->result = *refusal;
    }
    return refusal != NULL;
}
