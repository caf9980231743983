#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "telemetry/log.h"

enum { BACKLOG = 1024, ACCEPTS_PER_TURN = 16, FIRST_PASSED_FD = 3 };

#define PAUSE_WITHOUT_DESCRIPTORS (100 * MILLISECOND)

static void resume(void *context)
{
    listener_start(context);
}

static void make_room_or_pause(struct listener *listener, const char *cause)
{
    if (listener->make_room(listener)) {
        return;
    }
    log_warn(NULL, "Cannot accept connections for now.", LOG_STRING("error", cause));
    for (size_t i = 0; i < listener->len; i++) {
        event_del(&listener->sockets[i]);
    }
    timer_start(&listener->resume, PAUSE_WITHOUT_DESCRIPTORS);
}

static void on_readable(evutil_socket_t socket, short events, void *context)
{
    struct listener *listener = context;

    (void)events;
    if (listener->is_full()) {
        make_room_or_pause(listener, "the limit of connections is reached, and all are in use");
    }
    for (int i = 0; i < ACCEPTS_PER_TURN && !listener->is_full(); i++) {
        struct socket_address peer = {.len = sizeof peer.local};
        int fd = accept4(socket, &peer.any, &peer.len, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            listener->accepted(listener, fd, &peer);
            continue;
        }
        /* EMFILE comes even when nobody waits, which only the first call rules out. */
        if (i == 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
            make_room_or_pause(listener, strerror(errno));
        }
        return;
    }
}

static void add_socket(struct listener *listener, struct event_base *loop, int fd)
{
    event_assign(&listener->sockets[listener->len++], loop, fd, EV_READ | EV_PERSIST, on_readable,
                 listener);
}

/* How many sockets a service manager has passed, as sd_listen_fds(3) describes it. */
static int passed_sockets(void)
{
    uint64_t pid;
    uint64_t count;

    if (!slice_to_u64(slice_from_string(getenv("LISTEN_PID")), &pid) || pid != (uint64_t)getpid() ||
        !slice_to_u64(slice_from_string(getenv("LISTEN_FDS")), &count)) {
        return 0;
    }
    return (int)MIN(count, 1024);
}

static bool is_listening(int fd)
{
    int listening = 0;
    socklen_t len = sizeof listening;

    return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &len) == 0 && listening != 0;
}

/* The socket unit decides the interface; a port, or a path, says which listener is meant. */
static void adopt_passed(struct listener *listener, struct event_base *loop,
                         const struct address *address)
{
    for (int i = 0; i < passed_sockets() && listener->len < LISTENER_MAX_SOCKETS; i++) {
        struct socket_address bound = {.len = sizeof bound.local};
        struct address passed;
        char text[ADDRESS_TEXT_SIZE];

        if (!is_listening(FIRST_PASSED_FD + i) ||
            getsockname(FIRST_PASSED_FD + i, &bound.any, &bound.len) != 0) {
            continue;
        }
        address_from_socket(&bound, &passed);
        bool matches = address->is_unix ? address_equal(address, &passed)
                                        : !passed.is_unix && passed.port == address->port;
        int fd = matches ? fcntl(FIRST_PASSED_FD + i, F_DUPFD_CLOEXEC, 0) : -1;
        if (fd >= 0) {
            log_info(NULL, "Using the service manager's socket in place of the configured address.",
                     LOG_STRING("address", address_format(&passed, text)));
            evutil_make_socket_nonblocking(fd);
            add_socket(listener, loop, fd);
        }
    }
}

/* A socket file that nobody listens on is left over from a crash. */
static void remove_stale_socket(const struct socket_address *address)
{
    struct stat file;
    SCOPED_FD(probe, socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

    if (probe >= 0 && lstat(address->local.sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
        connect(probe, &address->any, address->len) != 0 && errno == ECONNREFUSED) {
        unlink(address->local.sun_path);
    }
}

/* -1, with errno set, on failure. */
static int bind_socket(const struct socket_address *address, bool only_v6)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    int v6_only = only_v6;

    if (fd < 0) {
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->any.sa_family == AF_INET6) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, sizeof v6_only);
    }
    if (address->any.sa_family == AF_UNIX) {
        remove_stale_socket(address);
    } else {
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    }
    if (bind(fd, &address->any, address->len) == 0 && listen(fd, BACKLOG) == 0) {
        return fd;
    }
    file_close(&fd);
    return -1;
}

static enum status bind_all(struct listener *listener, struct event_base *loop,
                            const struct address *address, int family, struct error *err)
{
    struct socket_addresses found = {.len = 1};
    char text[ADDRESS_TEXT_SIZE];

    if (!address_is_literal(address, &found.at[0]) &&
        address_lookup(address, family, &found, err) != STATUS_OK) {
        return err->status;
    }
    for (size_t i = 0; i < found.len && listener->len < LISTENER_MAX_SOCKETS; i++) {
        int fd = bind_socket(&found.at[i], found.len > 1 || family == AF_INET6);
        /* `localhost` names ::1 even where IPv6 is switched off. */
        bool may_lack = (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL) &&
                        (listener->len > 0 || i + 1 < found.len);

        if (fd >= 0) {
            add_socket(listener, loop, fd);
        } else if (!may_lack) {
            return error_from_errno(err, "cannot listen on %s", address_format(address, text));
        }
    }
    if (address->is_unix && address->host[0] != '@') {
        memcpy(listener->unix_path, address->host, sizeof listener->unix_path);
    }
    return STATUS_OK;
}

enum status listener_open(struct listener *listener, struct event_base *loop,
                          const struct address *address, int family, struct error *err)
{
    timer_init(&listener->resume, loop, resume, listener);
    adopt_passed(listener, loop, address);
    if (listener->len == 0 && bind_all(listener, loop, address, family, err) != STATUS_OK) {
        listener_close(listener);
        return err->status;
    }
    return STATUS_OK;
}

void listener_start(struct listener *listener)
{
    for (size_t i = 0; i < listener->len; i++) {
        event_add(&listener->sockets[i], NULL);
    }
}

void listener_close(struct listener *listener)
{
    timer_stop(&listener->resume);
    for (; listener->len > 0; listener->len--) {
        struct event *socket = &listener->sockets[listener->len - 1];
        event_del(socket);
        close(event_get_fd(socket));
    }
    if (listener->unix_path[0] != '\0') {
        unlink(listener->unix_path);
        listener->unix_path[0] = '\0';
    }
}
