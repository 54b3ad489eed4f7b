/* The upkeep scheduler, step by step. */
#include "managed.h"

#include <needle/upkeep.h>
#include <poll.h>

#include "base/memory.h"

static const needle_gc_options no_grace = {.struct_size = sizeof no_grace, .flags = NEEDLE_GC_NO_GRACE};
static const needle_upkeep_options eager = {.struct_size = sizeof eager, .interval_ms = 1, .gc = &no_grace};

static needle_lake *with_an_erasure(void **state)
{
    needle_lake *lake = ((test_lake *)*state)->lake;
    needle_error err;
    assert_ok(needle_table_create(
        lake, "{\"name\":\"t\",\"columns\":\"org:utf8,user:utf8\",\"packing_key\":\"org\"}", 0, NULL, &err));
    add_rows(lake, "t", "a,ann;b,bob");
    assert_ok(needle_lake_erase_namespace(lake, "t", (needle_text){"a", 1}, NULL, NULL, &err));
    return lake;
}

static void a_step_does_what_is_due(void **state)
{
    needle_upkeep *upkeep;
    needle_upkeep_result result = {.struct_size = sizeof result};
    needle_error err;
    assert_ok(needle_upkeep_open(with_an_erasure(state), &eager, &upkeep, &err));
    assert_ok(needle_upkeep_step(upkeep, &result, &err));
    assert_int_equal(result.parts_read, 1);
    assert_int_equal(result.parts_written, 1);
    assert_int_equal(result.parts_deleted, 1);
    poll(NULL, 0, (int)result.wait_ms);
    assert_ok(needle_upkeep_step(upkeep, &result, &err));
    assert_int_equal(result.parts_read + result.parts_deleted, 0);
    needle_upkeep_close(upkeep);
}

static void a_job_that_failed_is_tried_again(void **state)
{
    needle_upkeep *upkeep;
    needle_upkeep_options options = {.struct_size = sizeof options, .jobs = NEEDLE_UPKEEP_COMPACT};
    needle_upkeep_result result = {.struct_size = sizeof result};
    needle_error err;
    assert_ok(needle_upkeep_open(with_an_erasure(state), &options, &upkeep, &err));
    needle__fail_allocation(1);
    assert_int_equal(needle_upkeep_step(upkeep, &result, &err), NEEDLE_ENOMEM);
    poll(NULL, 0, (int)result.wait_ms);
    assert_ok(needle_upkeep_step(upkeep, &result, &err));
    assert_int_equal(result.parts_written, 1);
    needle_upkeep_close(upkeep);
}

static void bad_arguments_are_refused(void **state)
{
    needle_lake *lake = ((test_lake *)*state)->lake;
    needle_upkeep *upkeep;
    needle_upkeep_options unknown = {.struct_size = sizeof unknown, .jobs = 8};
    assert_int_equal(needle_upkeep_open(NULL, NULL, &upkeep, NULL), NEEDLE_EINVAL);
    assert_int_equal(needle_upkeep_open(lake, &unknown, &upkeep, NULL), NEEDLE_EUNSUPPORTED);
    assert_int_equal(needle_upkeep_open(lake, NULL, &upkeep, NULL), NEEDLE_OK);
    assert_int_equal(needle_upkeep_step(upkeep, NULL, NULL), NEEDLE_EINVAL);
    assert_int_equal(needle_upkeep_step(upkeep, &(needle_upkeep_result){0}, NULL), NEEDLE_EINVAL);
    needle_upkeep_close(upkeep);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(a_step_does_what_is_due),
        lake_test(a_job_that_failed_is_tried_again),
        lake_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
