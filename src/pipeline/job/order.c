#include "pipeline/job/order.h"

#include "pipeline/holder.h"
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

static struct outlook outlook_of(const struct submission *submission)
{
    if (!submission_has_data(submission)) {
        return (struct outlook){.chance = submission->result.retryable ? CHANCE_FULL : CHANCE_NONE};
    }
    return submission->staged != NULL ? holder_of(submission->node->exporter)->outlook(submission)
                                      : sending_queue_outlook(submission);
}

static bool is_worse(const struct submission *one, const struct submission *other)
{
    return one->outlook.chance != other->outlook.chance
               ? one->outlook.chance < other->outlook.chance
               : one->outlook.margin < other->outlook.margin;
}

static bool covers(const struct submission *one, const struct submission *other)
{
    return other >= one->covers.at && other < one->covers.at + one->covers.len;
}

static bool is_at_risk(const struct job_work *work, const struct submission *submission)
{
    VECTOR_FOR_EACH (other, work->submissions) {
        if (is_worse(submission, other) && covers(other, submission)) {
            return false;
        }
    }
    return submission->outlook.chance == CHANCE_FULL ||
           submission->outlook.chance == CHANCE_DOUBTFUL;
}

/* The queues make room for a sender that can wait for as long as it takes, but a holder's storage
 * may refuse it. Such a sender then tries again, whoever else has the data. */
static struct submission *order_kept(struct job_work *work)
{
    struct submission *first = NULL;

    VECTOR_FOR_EACH (submission, work->submissions) {
        if (submission->staged == NULL) {
            continue;
        }
        submission->outlook = outlook_of(submission);
        if (submission->outlook.chance == CHANCE_DOUBTFUL &&
            (first == NULL || is_worse(submission, first))) {
            first = submission;
        }
    }
    return first;
}

struct submission *job_order_submissions(struct job_work *work)
{
    struct submission *first = NULL;

    if (work->request->is_kept && !work->request->is_serial) {
        return order_kept(work);
    }
    if (!is_divided(work)) {
        return NULL;
    }
    VECTOR_FOR_EACH (submission, work->submissions) {
        submission->outlook = outlook_of(submission);
    }
    VECTOR_FOR_EACH (submission, work->submissions) {
        if ((first == NULL || is_worse(submission, first)) && is_at_risk(work, submission)) {
            first = submission;
        }
    }
    return first;
}

static bool is_taken(const struct job_work *work, const struct submission *submission)
{
    VECTOR_FOR_EACH (other, work->submissions) {
        if (other->result.error.status == STATUS_OK && submission_has_data(other) &&
            covers(other, submission)) {
            return true;
        }
    }
    return false;
}

const struct job_result *job_find_missing_part(const struct job_work *work)
{
    VECTOR_FOR_EACH (submission, work->submissions) {
        if (submission->result.error.status != STATUS_OK && submission->result.retryable &&
            (!is_taken(work, submission) ||
             (work->request->is_piece && !sending_queue_is_failing(submission->node)))) {
            return &submission->result;
        }
    }
    return NULL;
}
