/* Takes one request to a receiver's port from its headers to its response: authentication, size
 * limits, the memory budget, slow senders and deadlines. upload_grpc.c and upload_http.c do what
 * differs by transport, and a `struct upload_api` what differs between OTLP and Pyroscope. */
#ifndef RECEIVER_UPLOAD_H
#define RECEIVER_UPLOAD_H

#include "component/response_headers.h"
#include "http/grpc.h"
#include "pipeline/job/job.h"
#include "receiver/upload_settings.h"

struct upload;

struct upload_api {
    /* Whether a pipeline takes requests at this path. If so, it sets the upload's `signal` and
     * `path`. */
    bool (*route)(struct upload *upload, struct slice path);
    /* Tells the job's request how to read the body. A failure refuses the upload. */
    enum status (*begin)(struct upload *upload, const struct http_head *head,
                         struct request *request, struct error *err);
    /* Appends the body of the response, and returns its content type. gRPC asks only for that of a
     * success. */
    const char *(*respond)(struct upload *upload, const struct job_result *result,
                           struct buffer *body);
};

/* One listener of a receiver. */
struct upload_port {
    struct listen_port port;
    /* Ends with NULL. The first also answers the requests that none routes. */
    const struct upload_api *const *apis;
    bool local_senders;
    /* The settings for each protocol. Both have the size limit of the port's own protocol, unless
     * the configuration gives both the same endpoint. */
    struct grpc_settings grpc;
    struct http_settings http;
    size_t grpc_limit; /* In bytes; 0 for the default. */
};

struct upload {
    const struct upload_port *port;
    const struct upload_api *api;
    struct server_exchange *exchange;
    bool grpc;
    bool protobuf;    /* It is gRPC, or its content type is protobuf's. */
    struct list link; /* In the list of uploads, while its body is being read. */
    struct arena arena;
    struct sender sender;
    enum signal signal;
    const char *path; /* The route's own text, never the sender's; NULL without a route. */
    struct job *job;
    struct span span;
    struct timer deadline;
    int64_t began;
    size_t received;

    /* The transport sets the remaining fields. */
    void (*reply)(struct upload *upload, const struct job_result *result);
    int status; /* The HTTP status of a refusal, if not the usual one. */
    struct header_list headers;
    struct grpc_reader reader;
    enum compression compression;
};

/* A binding's `request`. */
void upload_begin(struct server_binding *binding, struct server_exchange *exchange,
                  const struct http_head *head);

/* The gRPC code for a job's result. It is retryable if and only if the result is. */
enum grpc_code grpc_code_of_result(const struct job_result *result);

/* The rest is for the transports. Each of these two answers at once, or goes on with
 * upload_open(). */
void upload_grpc(struct upload *upload, const struct http_head *head);
void upload_http(struct upload *upload, const struct http_head *head);

/* Opens the job. False if the upload has been refused. `limit` is in bytes, or 0 for the default.
 * `timeout` is the sender's; negative for none. */
bool upload_open(struct upload *upload, const struct http_head *head, size_t limit,
                 bool with_metadata, int64_t timeout,
                 const struct server_exchange_handler *handler);
/* Refuses the upload and returns false if its body is too large or memory is short. */
bool upload_check_body(struct upload *upload);
void upload_submit(struct upload *upload);
/* An exchange handler's `reset`. */
void upload_reset(void *owner);

/* Counts the refusal, and answers with it. `grpc_code` is 0, or in place of the usual one. */
PRINTF_LIKE(4, 5)
void upload_refuse(struct upload *upload, enum status status, enum grpc_code grpc_code,
                   const char *format, ...);

/* Sends the response, and frees the upload. */
void upload_respond(struct upload *upload, const struct http_message *response, enum grpc_code code,
                    const char *error);

#endif
