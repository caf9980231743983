#include "net/server/server.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "net/server/connection.h"

/* The servers that are listening. The list is global, as the sockets of a process are. */
static struct list servers = {.prev = &servers, .next = &servers};

static size_t left_to_scraping;

void server_leave_descriptors(size_t count)
{
    left_to_scraping = count;
}

/* Without descriptors of their own, exporters and queues could not pass on what is accepted. */
static bool is_full(void)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &files);
    return server_connection_count() + left_to_scraping >= files.rlim_cur / 4 * 3 ||
           server_connection_count() >= SERVER_MAX_CONNECTIONS;
}

static bool make_room(struct listener *listener)
{
    if (server_evict_connection(CONTAINER_OF(listener, struct server, listener))) {
        return true;
    }
    LIST_FOR_EACH (member, &servers) {
        if (server_evict_connection(CONTAINER_OF(member, struct server, link))) {
            return true;
        }
    }
    return false;
}

static void accepted(struct listener *listener, int fd, const struct socket_address *peer)
{
    server_connection_open(CONTAINER_OF(listener, struct server, listener), fd, peer);
}

static struct server *find_server(const struct address *address)
{
    LIST_FOR_EACH (member, &servers) {
        struct server *server = CONTAINER_OF(member, struct server, link);
        if (address_equal(&server->address, address) && (address->is_unix || address->port != 0)) {
            return server;
        }
    }
    return NULL;
}

static enum status server_new(struct event_base *loop, const struct address *address, int family,
                              struct server **result, struct error *err)
{
    struct server *server = malloc(sizeof *server);

    if (server == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *server = (struct server){
        .loop = loop,
        .address = *address,
        .listener = {.accepted = accepted, .is_full = is_full, .make_room = make_room}};
    list_init(&server->connections);
    enum status status = listener_open(&server->listener, loop, address, family, err);
    if (status != STATUS_OK) {
        free(server);
        return status;
    }
    list_append(&servers, &server->link);
    *result = server;
    return STATUS_OK;
}

enum status server_binding_open(struct server_binding *binding, struct event_base *loop,
                                const struct address *address, int family, struct error *err)
{
    struct server *server = find_server(address);
    char text[ADDRESS_TEXT_SIZE];

    if (server != NULL && server->pending != NULL &&
        server->pending->generation == binding->generation) {
        return error_set(err, STATUS_INVALID,
                         "cannot listen on %s: the configuration uses it twice",
                         address_format(address, text));
    }
    if (server == NULL && server_new(loop, address, family, &server, err) != STATUS_OK) {
        return err->status;
    }
    server->pending = binding;
    server->bindings++;
    binding->server = server;
    return STATUS_OK;
}

void server_binding_start(struct server_binding *binding)
{
    binding->server->active = binding;
    server_drain_unadmitted(binding->server);
    listener_start(&binding->server->listener);
}

static bool is_active(const struct server_binding *binding)
{
    return binding->server != NULL && binding->server->active == binding;
}

void server_binding_stop(struct server_binding *binding)
{
    if (is_active(binding) && !binding->server->stopped) {
        binding->server->stopped = true;
        list_remove(&binding->server->link);
        listener_close(&binding->server->listener);
        server_drain_connections(binding->server);
    }
}

bool server_binding_busy(const struct server_binding *binding)
{
    return is_active(binding) && !list_empty(&binding->server->connections);
}

void server_binding_close(struct server_binding *binding)
{
    struct server *server = binding->server;

    if (server == NULL) {
        return;
    }
    if (server->active == binding) {
        server_binding_stop(binding);
        server_close_connections(server);
        server->active = NULL;
    }
    if (server->pending == binding) {
        server->pending = NULL;
    }
    if (--server->bindings == 0) {
        list_remove(&server->link);
        listener_close(&server->listener);
        free(server);
    }
    binding->server = NULL;
}
