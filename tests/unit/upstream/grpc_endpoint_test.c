#include "support/test.h"

#include "upstream/grpc_endpoint.h"

static void assert_reads(const char *text, enum backend backend, const char *address, unsigned tls)
{
    struct grpc_endpoint endpoint;
    char formatted[ADDRESS_TEXT_SIZE];
    struct error err;

    assert_ok(grpc_endpoint_parse(text, backend, &endpoint, &err));
    assert_string_equal(address_format(&endpoint.address, formatted), address);
    assert_int_equal(endpoint.tls, tls);
}

static void a_grpc_url_has_a_default_port(void **state)
{
    (void)state;
    assert_reads("grpc://a", BACKEND_GENERIC, "a:4317", GRPC_TLS_OFF);
    assert_reads("grpcs://[::1]/", BACKEND_GENERIC, "[::1]:443", GRPC_TLS_ON);
    assert_reads("grpc://a", BACKEND_DEVFILER, "a:11000", GRPC_TLS_OFF);
    assert_reads("grpcs://a:1", BACKEND_DEVFILER, "a:1", GRPC_TLS_ON);
    assert_reads("grpc://unix:/run/a", BACKEND_GENERIC, "unix:/run/a", GRPC_TLS_OFF);
}

static void the_collectors_forms_need_a_port(void **state)
{
    struct grpc_endpoint endpoint;
    struct error err;

    (void)state;
    assert_reads("http://a:1", BACKEND_GENERIC, "a:1", GRPC_TLS_UNSTATED);
    assert_reads("https://a:1", BACKEND_GENERIC, "a:1", GRPC_TLS_ON);
    assert_reads("dns:///:1", BACKEND_GENERIC, "localhost:1", GRPC_TLS_UNSTATED);
    assert_int_equal(grpc_endpoint_parse("https://a", BACKEND_GENERIC, &endpoint, &err),
                     STATUS_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grpc_url_has_a_default_port),
        cmocka_unit_test(the_collectors_forms_need_a_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
