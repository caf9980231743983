#include "net/client/client.h"

#include <stdlib.h>

#include "net/client/connection.h"
#include "net/resolver.h"
#include "telemetry/clock.h"

#define LOOKUP_INTERVAL (30 * SECOND)
#define MIN_LOOKUP_INTERVAL (1 * SECOND)
#define FIRST_PAUSE (250 * MILLISECOND)
#define PROBE_TIMEOUT (5 * SECOND)
#define MAX_PAUSE (30 * SECOND)

#define ADDRESS_OF(member) CONTAINER_OF(member, struct client_address, link)
#define CALL_OF(member) CONTAINER_OF(member, struct client_call, link)
#define CONNECTION_OF(member) CONTAINER_OF(member, struct client_connection, link)

void client_dispatch_soon(struct client *client)
{
    timer_start(&client->dispatch, 0);
}

void client_finish_call(struct client_call *call)
{
    list_remove(&call->link);
    call->finished = true;
    timer_start(&call->timer, 0);
}

void client_requeue(struct client_call *call)
{
    list_remove(&call->link);
    list_prepend(&call->client->calls, &call->link);
    client_dispatch_soon(call->client);
}

static void fail_call(struct client_call *call, const struct error *err)
{
    call->error = *err;
    call->error.status = STATUS_UNAVAILABLE;
    client_finish_call(call);
}

void client_address_failed(struct client *client, struct client_address *address,
                           const struct error *err)
{
    client->suspect |= address->failed_at == 0;
    client->last_failure = *err;
    address->pause = address->failed_at == 0 ? FIRST_PAUSE : MIN(2 * address->pause, MAX_PAUSE);
    address->failed_at = clock_steady();
    list_move_all(&client->calls, &address->calls);
    client_dispatch_soon(client);
}

static void address_free(struct client_address *address)
{
    client_call_deinit(&address->probe);
    LIST_FOR_EACH (member, &address->connections) {
        client_connection_close(CONNECTION_OF(member));
    }
    list_remove(&address->link);
    free(address);
}

static void list_address(struct client *client, const struct socket_address *found)
{
    LIST_FOR_EACH (member, &client->addresses) {
        if (socket_address_equal(&ADDRESS_OF(member)->socket, found)) {
            ADDRESS_OF(member)->listed = true;
            return;
        }
    }
    struct client_address *address = malloc(sizeof *address);
    if (address != NULL) {
        *address = (struct client_address){.socket = *found, .listed = true};
        list_init(&address->connections);
        list_init(&address->calls);
        list_append(&client->addresses, &address->link);
    }
}

/* After a failed lookup the known addresses stay. */
static void on_looked_up(void *context, const struct socket_addresses *results,
                         const struct error *err)
{
    struct client *client = context;

    client->lookup = NULL;
    client->looked_up = clock_steady();
    if (err != NULL) {
        client->last_failure = *err;
    } else {
        LIST_FOR_EACH (member, &client->addresses) {
            ADDRESS_OF(member)->listed = false;
        }
        for (size_t i = 0; i < results->len; i++) {
            list_address(client, &results->at[i]);
        }
    }
    client_dispatch_soon(client);
}

static void look_up_if_due(struct client *client, int64_t now, bool has_healthy)
{
    const struct address *address =
        client->options.has_proxy ? &client->options.proxy : &client->options.address;
    int64_t interval = client->suspect || !has_healthy ? MIN_LOOKUP_INTERVAL : LOOKUP_INTERVAL;
    struct socket_address literal;

    if (client->lookup != NULL || (client->looked_up != 0 && now - client->looked_up < interval)) {
        return;
    }
    client->suspect = false;
    client->looked_up = now;
    if (address_is_literal(address, &literal)) {
        list_address(client, &literal);
    } else {
        client->lookup = lookup_start(client->lookups, address, on_looked_up, client);
    }
}

static bool is_healthy(const struct client_address *address)
{
    return address->listed && address->failed_at == 0;
}

static size_t count_healthy(const struct client *client)
{
    size_t count = 0;

    LIST_FOR_EACH (member, &client->addresses) {
        count += is_healthy(ADDRESS_OF(member));
    }
    return count;
}

/* The last working address stays in use, since a slow backend looks just the same. */
void client_address_silent(struct client *client, struct client_address *address,
                           const struct error *err)
{
    if (count_healthy(client) > is_healthy(address)) {
        address->silent = true;
        client_address_failed(client, address, err);
    }
}

static size_t list_len(const struct list *list)
{
    size_t len = 0;

    LIST_FOR_EACH (member, list) {
        len++;
    }
    return len;
}

static size_t open_calls(const struct client_address *address)
{
    size_t count = list_len(&address->calls);

    LIST_FOR_EACH (member, &address->connections) {
        count += list_len(&CONNECTION_OF(member)->calls);
    }
    return count;
}

/* The addresses take turns, but one with fewer open calls comes first. Otherwise all calls would
 * end up waiting at an address that does not answer. */
static struct client_address *choose_healthy(struct client *client)
{
    struct client_address *best = NULL;

    LIST_FOR_EACH (member, &client->addresses) {
        struct client_address *address = ADDRESS_OF(member);

        if (is_healthy(address) && (best == NULL || (!client->options.pick_first &&
                                                     open_calls(address) < open_calls(best)))) {
            best = address;
        }
    }
    if (best != NULL && !client->options.pick_first) {
        list_remove(&best->link);
        list_append(&client->addresses, &best->link);
    }
    return best;
}

/* A working address; or else one that has not failed since the call began. */
static struct client_address *choose_address(struct client *client, const struct client_call *call,
                                             int64_t now)
{
    struct client_address *healthy = choose_healthy(client);
    struct client_address *untried = NULL;

    if (healthy != NULL) {
        return healthy;
    }
    LIST_FOR_EACH (member, &client->addresses) {
        struct client_address *address = ADDRESS_OF(member);
        bool due = address->failed_at < call->began ||
                   (client->options.wait_for_ready && now - address->failed_at >= FIRST_PAUSE);
        if (address->listed && due &&
            (untried == NULL || address->failed_at < untried->failed_at)) {
            untried = address;
        }
    }
    return untried;
}

static void assign_calls(struct client *client, int64_t now)
{
    LIST_FOR_EACH (member, &client->calls) {
        struct client_address *address = choose_address(client, CALL_OF(member), now);

        if (address != NULL) {
            list_remove(member);
            list_append(&address->calls, member);
        } else if (client->options.wait_for_ready) {
            timer_start(&client->dispatch, FIRST_PAUSE);
        } else if (client->lookup == NULL) {
            fail_call(CALL_OF(member), &client->last_failure);
        }
    }
}

/* Sends what the address's connections can carry, and opens more for the rest. */
static void serve_address(struct client *client, struct client_address *address)
{
    const struct client_options *options = &client->options;
    size_t open = 0;
    size_t opening = 0;
    bool multiplexed = false;

    LIST_FOR_EACH (member, &address->connections) {
        struct client_connection *connection = CONNECTION_OF(member);
        while (!list_empty(&address->calls) && client_connection_capacity(connection) > 0) {
            client_connection_send(connection, CALL_OF(list_pop(&address->calls)));
        }
        bool usable = connection->ready && !http_session_draining(connection->http.session);
        open += usable;
        opening += !connection->ready;
        multiplexed |= usable && connection->version == HTTP_2;
    }
    /* Until one connection shows that the origin speaks HTTP/1.1, one may be enough. */
    size_t waiting = multiplexed ? 0 : list_len(&address->calls);
    size_t wanted = open > 0 || options->versions == ALPN_HTTP1 ? waiting : MIN(waiting, 1);
    for (; opening < wanted &&
           (options->max_connections == 0 || open + opening < options->max_connections);
         opening++) {
        client_connect(client, address);
    }
}

/* A kept connection would go on trusting an authority that has been withdrawn, and would never show
 * the server a renewed certificate. */
static void retire_outdated(struct client_address *address, uint64_t tls_generation)
{
    LIST_FOR_EACH (member, &address->connections) {
        struct client_connection *connection = CONNECTION_OF(member);

        if (!connection->ready || connection->tls_generation == tls_generation) {
            continue;
        }
        if (list_empty(&connection->calls)) {
            client_connection_close(connection);
        } else if (!http_session_draining(connection->http.session)) {
            http_session_drain(connection->http.session);
            http_connection_flush_soon(&connection->http);
        }
    }
}

static void drain_address(struct client *client, struct client_address *address)
{
    list_move_all(&client->calls, &address->calls);
    LIST_FOR_EACH (member, &address->connections) {
        if (!list_empty(&CONNECTION_OF(member)->calls)) {
            return;
        }
    }
    address_free(address);
}

static void on_call_timer(void *context)
{
    struct client_call *call = context;

    if (!call->finished) {
        error_format(&call->error, STATUS_TIMEOUT, "%s within %.3g s",
                     call->stream != NULL ? "no complete answer" : "no connection",
                     (double)call->timeout / SECOND);
        client_connection_cancel(call);
        list_remove(&call->link);
    }
    call->done(call);
}

static void call_init(struct client *client, struct client_call *call)
{
    call->client = client;
    call->error.status = STATUS_OK;
    call->began = clock_steady();
    list_init(&call->link);
    arena_init(&call->arena, 4 * (size_t)HTTP_MAX_HEADER_BYTES, NULL);
    timer_init(&call->timer, client->loop, on_call_timer, call);
    if (call->timeout > 0) {
        timer_start(&call->timer, call->timeout);
    }
}

/* Any answer to this request, whatever its status, brings the address back. */
static void send_probe(struct client *client, struct client_connection *connection)
{
    struct client_call *probe = &connection->address->probe;
    char text[ADDRESS_TEXT_SIZE];

    *probe = (struct client_call){.timeout = PROBE_TIMEOUT, .done = client_call_deinit};
    call_init(client, probe);
    probe->request.head = (struct http_head){
        .method = SLICE("OPTIONS"),
        .scheme = client->options.tls != NULL ? SLICE("https") : SLICE("http"),
        .authority = arena_copy(&probe->arena,
                                slice_from_string(address_format(&client->options.address, text))),
        .path = SLICE("/")};
    buffer_init(&probe->body, HTTP_MAX_HEADER_BYTES, NULL);
    client_connection_send(connection, probe);
}

/* A failed address is tried again on the side, so that no call waits for it. */
static void try_failed_address(struct client *client, struct client_address *address,
                               bool has_calls, int64_t now)
{
    if (list_empty(&address->connections)) {
        if (has_calls && now - address->failed_at >= address->pause) {
            client_connect(client, address);
        }
        return;
    }
    struct client_connection *connection = CONNECTION_OF(address->connections.next);

    if (address->silent && address->probe.client == NULL && !connection->used &&
        client_connection_capacity(connection) > 0) {
        send_probe(client, connection);
    }
}

static void dispatch(void *context)
{
    struct client *client = context;
    int64_t now = clock_steady();

    LIST_FOR_EACH (member, &client->addresses) {
        if (!ADDRESS_OF(member)->listed) {
            drain_address(client, ADDRESS_OF(member));
        }
    }
    bool has_calls = !list_empty(&client->calls);
    bool has_healthy = count_healthy(client) > 0;
    if (has_calls) {
        look_up_if_due(client, now, has_healthy);
        assign_calls(client, now);
    }
    LIST_FOR_EACH (member, &client->addresses) {
        struct client_address *address = ADDRESS_OF(member);
        if (client->options.tls != NULL && !list_empty(&address->calls)) {
            retire_outdated(address, tls_context_refresh(client->options.tls));
        }
        serve_address(client, address);
        if (has_healthy && !client->options.pick_first && address->listed &&
            address->failed_at != 0) {
            try_failed_address(client, address, has_calls, now);
        }
    }
}

struct client *client_new(struct event_base *loop, struct thread_pool *lookups,
                          const struct client_options *options)
{
    struct client *client = malloc(sizeof *client);

    if (client != NULL) {
        *client = (struct client){.loop = loop, .lookups = lookups, .options = *options};
        list_init(&client->addresses);
        list_init(&client->calls);
        timer_init(&client->dispatch, loop, dispatch, client);
        error_memory(&client->last_failure, STATUS_NO_MEMORY);
    }
    return client;
}

void client_free(struct client *client)
{
    if (client != NULL) {
        LIST_FOR_EACH (member, &client->addresses) {
            address_free(ADDRESS_OF(member));
        }
        lookup_cancel(client->lookup);
        timer_stop(&client->dispatch);
        free(client);
    }
}

void client_close_idle(struct client *client)
{
    LIST_FOR_EACH (member, &client->addresses) {
        struct client_address *address = ADDRESS_OF(member);

        LIST_FOR_EACH (link, &address->connections) {
            if (list_empty(&address->calls) && list_empty(&CONNECTION_OF(link)->calls)) {
                client_connection_close(CONNECTION_OF(link));
            }
        }
    }
}

void client_send(struct client *client, struct client_call *call)
{
    call_init(client, call);
    list_append(&client->calls, &call->link);
    client_dispatch_soon(client);
}

void client_call_deinit(struct client_call *call)
{
    if (call->client != NULL) {
        client_connection_cancel(call);
        list_remove(&call->link);
        timer_stop(&call->timer);
        arena_deinit(&call->arena);
    }
    buffer_deinit(&call->body);
    *call = (struct client_call){0};
}
