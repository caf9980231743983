/* The weights and times in V8's CPU and heap profiles. */
#include "support/request.h"

#define NODES                                                                   \
    "'nodes':[{'id':1,'callFrame':{'functionName':'(root)'},'children':[2]},"   \
    "{'id':2,'callFrame':{'functionName':'main'},'children':[3],'hitCount':4}," \
    "{'id':3,'callFrame':{'functionName':'work'},'hitCount':5}],'startTime':100,'endTime':200"

static const struct profile *profile_of(const struct request *request, const char *type)
{
    for (struct profile_cursor at = {0}; profiles_next(&request->profiles, &at);) {
        if (slice_is(profiles_string(&request->profiles, at.profile->sample_type.type), type)) {
            return at.profile;
        }
    }
    require(false);
}

TEST(a_sample_weighs_the_time_since_the_one_before)
{
    struct request *request =
        request_read(json("{" NODES ",'samples':[2,3,3],'timeDeltas':[10,20,30]}"),
                     (struct decode_options){.end_time = SECOND});
    const struct profile *wall = profile_of(request, "wall");

    require(wall->samples.len == 2);
    assert_int_equal(sample_weight(&wall->samples.at[0]), 10000);
    assert_int_equal(sample_weight(&wall->samples.at[1]), 50000);
    assert_int_equal(wall->period, 20000);
    assert_int_equal(wall->time + wall->duration, SECOND);
    assert_int_equal(profile_weight(profile_of(request, "samples")), 3);
}

TEST(a_sample_of_no_node_keeps_its_weight_and_is_reported)
{
    struct request *request =
        request_read(json("{" NODES ",'samples':[2,9],'timeDeltas':[10,20]}"), AS_ANY);

    assert_int_equal(profile_weight(profile_of(request, "wall")), 30000);
    assert_int_equal(request->findings.of[RULE_JSON_ENTRY].count, 1);
}

TEST(hit_counts_stand_in_for_missing_samples)
{
    assert_int_equal(
        profile_weight(profile_of(request_read(json("{" NODES "}"), AS_ANY), "samples")), 9);
}

TEST(a_heap_profile_counts_each_nodes_own_size_once)
{
    struct slice heap =
        json("{'head':{'id':1,'callFrame':{'functionName':'(root)'},'selfSize':0,'children':["
             "{'id':2,'callFrame':{'functionName':'main'},'selfSize':64,'children':[]}]},"
             "'samples':[{'size':64,'nodeId':2,'ordinal':1}]}");

    assert_int_equal(profile_weight(profile_of(request_read(heap, AS_ANY), "inuse_space")), 64);
    assert_contains(request_refusal(heap, AS_FORMAT(&cpuprofile_format)), "a V8 heap profile");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_weighs_the_time_since_the_one_before),
        cmocka_unit_test(a_sample_of_no_node_keeps_its_weight_and_is_reported),
        cmocka_unit_test(hit_counts_stand_in_for_missing_samples),
        cmocka_unit_test(a_heap_profile_counts_each_nodes_own_size_once),
    };

    return cmocka_run_group_tests(tests, request_setup, request_teardown);
}
