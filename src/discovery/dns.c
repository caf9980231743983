/* `dns_sd_configs`. A source is one name, which glibc's resolver looks up by /etc/resolv.conf. */
#include <arpa/inet.h>
#include <netdb.h>
#include <resolv.h>

/* That header brings its own. */
#undef MIN
#undef MAX

#include "base/hash.h"
#include "discovery/source.h"

enum record_type { RECORD_SRV, RECORD_A, RECORD_AAAA };

static const char *const record_names[] = {"SRV", "A", "AAAA", NULL};
static const ns_type record_codes[] = {ns_t_srv, ns_t_a, ns_t_aaaa};

struct dns_sd_settings {
    struct config_strings names;
    enum record_type type;
    int64_t port, refresh_interval;
};

struct dns_source {
    struct source source;
    ns_type type;
    unsigned port;
};

/* HOST:PORT; empty if the record names no target. */
static struct slice address_in(const struct dns_source *self, const ns_msg *message,
                               const ns_rr *record, struct arena *arena)
{
    enum { SRV_PORT = 4, SRV_HOST = 6 }; /* Offsets, after the priority and the weight. */
    const uint8_t *data = ns_rr_rdata(*record);
    size_t len = ns_rr_rdlen(*record);
    char host[NS_MAXDNAME];

    if (self->type == ns_t_a && len == NS_INADDRSZ) {
        return arena_printf(arena, "%s:%u", inet_ntop(AF_INET, data, host, sizeof host),
                            self->port);
    }
    if (self->type == ns_t_aaaa && len == NS_IN6ADDRSZ) {
        return arena_printf(arena, "[%s]:%u", inet_ntop(AF_INET6, data, host, sizeof host),
                            self->port);
    }
    /* The root as the host says that there is no such service (RFC 2782). */
    if (self->type == ns_t_srv && len > SRV_HOST &&
        dn_expand(ns_msg_base(*message), ns_msg_end(*message), data + SRV_HOST, host, sizeof host) >
            0 &&
        host[0] != '\0') {
        return arena_printf(arena, "%s:%u", host, ns_get16(data + SRV_PORT));
    }
    return SLICE("");
}

static enum status read_answer(const struct dns_source *self, struct slice answer,
                               struct target_list *list, struct error *err)
{
    ns_msg message;
    ns_rr record;

    if (ns_initparse(answer.data, (int)answer.len, &message) != 0 ||
        ns_msg_getflag(message, ns_f_tc) != 0) {
        return error_set(err, STATUS_MALFORMED, "the answer is damaged or cut short");
    }
    for (int i = 0; i < ns_msg_count(message, ns_s_an); i++) {
        if (ns_parserr(&message, ns_s_an, i, &record) != 0) {
            return error_set(err, STATUS_MALFORMED, "a record of the answer is damaged");
        }
        if (ns_rr_type(record) != self->type) {
            continue; /* An alias comes before the records that it leads to. */
        }
        struct discovered_target target = {.address =
                                               address_in(self, &message, &record, &list->arena)};

        if (target.address.len > 0) {
            (void)VECTOR_APPEND(&list->arena, &list->targets, target);
        }
    }
    return STATUS_OK;
}

/* The length of the answer, 0 if the name has no such records, or -1 if that is not known.
 * res_nsearch() would report a failure in one search domain as the absence of the name in another.
 */
static int search(struct __res_state *resolver, const struct dns_source *self,
                  uint8_t answer[NS_MAXMSG])
{
    const char *name = self->source.name;
    bool is_absolute = slice_ends_with(slice_from_string(name), ".");
    const char *domains[MAXDNSRCH + 2] = {0}; /* NULL stands for the name as it is. */
    unsigned dots = 0;
    int result = 0;

    for (const char *at = name; *at != '\0'; at++) {
        dots += *at == '.';
    }
    size_t first = !is_absolute && dots >= resolver->ndots;
    size_t count = 1;

    for (; !is_absolute && resolver->dnsrch[count - 1] != NULL; count++) {
        domains[first + count - 1] = resolver->dnsrch[count - 1];
    }
    for (size_t i = 0; i < count; i++) {
        int len = res_nquerydomain(resolver, name, domains[i], ns_c_in, (int)self->type, answer,
                                   NS_MAXMSG);

        if (len > 0) {
            return MIN(len, NS_MAXMSG);
        }
        if (resolver->res_h_errno != HOST_NOT_FOUND && resolver->res_h_errno != NO_DATA) {
            result = -1;
        }
    }
    return result;
}

static enum status look_up(const struct dns_source *self, struct target_list *list,
                           struct error *err)
{
    struct __res_state resolver = {0};
    uint8_t answer[NS_MAXMSG];

    if (res_ninit(&resolver) != 0) {
        return error_from_errno(err, "cannot start the resolver");
    }
    int len = search(&resolver, self, answer);

    res_nclose(&resolver);
    if (len < 0) {
        return error_set(err, STATUS_UNAVAILABLE, "the name servers fail, or do not answer");
    }
    return len > 0 ? read_answer(self, slice_of(answer, (size_t)len), list, err) : STATUS_OK;
}

static void run(struct source *source)
{
    struct target_list *list = target_list_new();

    if (target_list_check(list, &source->outcome) == STATUS_OK &&
        look_up((struct dns_source *)source, list, &source->outcome) == STATUS_OK) {
        source->outcome.status = STATUS_OK;
        source->found = list;
    } else {
        target_list_unref(list);
    }
}

static const struct source_type dns_type = {
    .mechanism = "dns", .size = sizeof(struct dns_source), .run = run};

static enum status add_sources(struct discovery *discovery, const void *block, struct error *err)
{
    const struct dns_sd_settings *settings = block;

    VECTOR_FOR_EACH (name, settings->names) {
        struct dns_source *self =
            source_add(discovery, &dns_type, slice_from_string(*name), settings->refresh_interval);

        if (self == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        self->type = record_codes[settings->type];
        self->port = (unsigned)settings->port;
        self->source.variant = hash_mix(self->type, self->port);
        self->source.pool = discovery->receiver->runtime->lookups;
    }
    return STATUS_OK;
}

static void check_settings(void *block, struct config_check *check)
{
    const struct dns_sd_settings *settings = block;
    uint8_t encoded[NS_MAXCDNAME];

    VECTOR_FOR_EACH (name, settings->names) {
        if (**name == '\0' || strpbrk(*name, ":/ ") != NULL ||
            ns_name_pton(*name, encoded, sizeof encoded) < 0) {
            config_reject(check, "names", "\"%s\" is not a DNS name", *name);
        }
    }
    if (settings->names.len == 0) {
        config_reject(check, "names", "needs at least one name");
    }
    if (settings->type != RECORD_SRV && settings->port == 0) {
        config_reject(check, NULL, "the type %s needs a `port`", record_names[settings->type]);
    }
    check_refresh_interval(check, settings->refresh_interval);
}

static const struct config_key keys[] = {
    {CONFIG_KEY(struct dns_sd_settings, names, CONFIG_STRINGS), .required = true,
     .help = "The names to look up."},
    {CONFIG_KEY(struct dns_sd_settings, type, CONFIG_CHOICE), .choices = record_names,
     .initial = "SRV", .help = "The type of the records."},
    {CONFIG_KEY(struct dns_sd_settings, port, CONFIG_INT), .max = UINT16_MAX,
     .help = "The targets' port, which `A` and `AAAA` need."},
    {CONFIG_KEY(struct dns_sd_settings, refresh_interval, CONFIG_DURATION), .initial = "30s",
     .help = "How often the names are looked up."},
    {0},
};

const struct mechanism dns_sd = {
    .schema = {.size = sizeof(struct dns_sd_settings), .keys = keys, .check = check_settings},
    .add = add_sources};
