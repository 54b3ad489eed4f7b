/* The other ways into an index: shares, tables with deletes, and handles that follow it. */
#include "lakes.h"

#include <needle/shares.h>

#include "index/build/build.h"
#include "index/build/update.h"
#include "index/distributed/plan.h"
#include "source/directory/directory.h"

enum { MOST = 8 };

static size_t number_in(const char *json, const char *member)
{
    const char *found = strstr(json, member);
    assert_non_null(found);
    return strtoul(found + strlen(member) + 2, NULL, 10);
}

/* Runs every step twice, and passes on the results in reverse order. Takes the plan over. */
static needle_status run_plan(char *plan, char **report, needle_error *failure)
{
    needle_error err;
    size_t shares = number_in(plan, "\"shares"), ranges = number_in(plan, "\"ranges");
    char *scanned[MOST] = {0}, *merged[MOST] = {0};
    for (size_t i = 0; i < 2 * shares; i++) {
        needle_free(scanned[i / 2]);
        assert_ok(needle_shares_scan(plan, shares - 1 - i / 2, NULL, &scanned[i / 2], &err));
    }
    for (size_t i = 0; i < 2 * ranges; i++) {
        needle_free(merged[i / 2]);
        assert_ok(needle_shares_merge(plan, ranges - 1 - i / 2, (const char **)scanned, shares, NULL,
                                      &merged[i / 2], &err));
    }
    if (ranges > 1) {
        const char *twice[MOST];
        for (size_t i = 0; i < ranges; i++)
            twice[i] = merged[0];
        assert_int_equal(needle_shares_publish(plan, twice, ranges, NULL, NULL, NULL), NEEDLE_EINVAL);
        assert_int_equal(needle_shares_publish(plan, twice, 1, NULL, NULL, NULL), NEEDLE_EINVAL);
    }
    needle_status st = needle_shares_publish(plan, (const char **)merged, ranges, NULL, report, failure);
    for (size_t i = 0; i < MOST; i++) {
        needle_free(scanned[i]);
        needle_free(merged[i]);
    }
    needle_free(plan);
    return st;
}

static char *plan_lake(const tiny_lake *lake, size_t shares, size_t ranges)
{
    needle_error err;
    char *plan;
    assert_ok(needle_shares_plan(lake->root, &(const char *){lake->data}, 1, &full_spec, shares, ranges, NULL,
                                 &plan, &err));
    return plan;
}

static bool is_key_5(const tiny_lake *lake, size_t file, size_t row)
{
    return lake_key(lake, file, row) == 5;
}

static void shares_give_the_index_of_one_machine(void **state)
{
    (void)state;
    needle_error err;
    char *report, *scanned;
    tiny_lake lake = make_lake(5, 3000, 700);
    assert_ok(run_plan(plan_lake(&lake, 3, 3), &report, &err));
    assert_reports(report, "\"num_keys\":700,\"num_entries\":3500,");
    assert_ok(check_lake(&lake, NULL, &err));
    assert_ok(run_plan(plan_lake(&lake, 3, 3), &report, &err));
    assert_reports(report, "\"changed\":false");

    write_lake_file(&lake, lake.files++);
    char *overtaken = plan_lake(&lake, 0, 0);
    assert_ok(needle_index_forget(lake.root, &(needle_text){"5", 1}, 1, 0, NULL, NULL, &err));
    assert_int_equal(needle_shares_scan(overtaken, 0, NULL, &scanned, NULL), NEEDLE_ECONFLICT);
    assert_int_equal(needle_shares_scan("{}", 0, NULL, &scanned, NULL), NEEDLE_EINVAL);
    needle_free(overtaken);

    assert_ok(run_plan(plan_lake(&lake, MOST, 7), &report, &err));
    assert_reports(report, "\"num_keys\":699,\"num_entries\":4194,");
    assert_ok(check_lake(&lake, is_key_5, &err));
    assert_ok(needle_index_compact(lake.root, NULL, NULL, &err));
    assert_ok(check_lake(&lake, is_key_5, &err));
    remove_tree(lake.folder);
}

/* A table whose digest of deletes is n has every nth row deleted. */
static uint64_t every;

static bool is_deleted(const tiny_lake *lake, size_t file, size_t row)
{
    (void)lake;
    return file == 1 && every && row % every == 0;
}

static needle_status deleted_rows(needle__source *self, const needle__source_file *file,
                                  needle__row_range **runs, size_t *count, needle_error *err)
{
    (void)self;
    *runs = calloc(file->rows, sizeof **runs);
    if (!*runs)
        return needle__no_memory(err);
    *count = 0;
    for (uint64_t row = 0; row < file->rows; row += file->deletes)
        (*runs)[(*count)++] = (needle__row_range){row, 1};
    return NEEDLE_OK;
}

static needle_status follow(const tiny_lake *lake, const needle_index_spec *spec, const needle__field *schema,
                            bool in_shares, char **report, needle_error *failure)
{
    needle_error err;
    needle__update *update;
    needle__source *table;
    char *plan = NULL;
    assert_ok(needle__update_open(lake->root, spec, NULL, &update, &err));
    assert_ok(needle__directory_open(needle__update_store(update), &(const char *){lake->data}, 1, NULL, NULL,
                                     &table, &err));
    for (size_t i = 0; i < table->file_count; i++) {
        table->files[i].has_identity = false;
        table->files[i].value_count = 0;
        table->files[i].rows = lake->rows;
    }
    table->files[1].deletes = every;
    table->schema = schema;
    table->table_id = "one";
    table->as_of = "{\"snapshot_id\":9007199254740993}";
    table->deleted_rows = deleted_rows;
    needle__diff diff;
    needle_status st = needle__update_diff(update, table, &diff, failure);
    if (st == NEEDLE_OK)
        st = in_shares ? needle__plan_write(update, &diff, 2, 2, &plan, failure)
                       : needle__update_carry_out(update, table, &diff, report, failure);
    table->close(table);
    needle__update_close(update);
    return plan ? run_plan(plan, report, failure) : st;
}

static void deletes_come_and_go(void **state)
{
    (void)state;
    needle_error err;
    char *report;
    for (int variant = 0; variant < 4; variant++) {
        needle__field columns[] = {{.name = "k", .type = NEEDLE__INT, .width = 8, .id = 1, .has_id = true},
                                   {.name = "v", .type = NEEDLE__INT, .width = 8, .id = 2, .has_id = true}};
        needle__field schema = {.name = "", .type = NEEDLE__STRUCT, .child_count = 2, .children = columns};
        tiny_lake lake = make_lake(3, 200, 30);
        needle_index_spec spec = full_spec;
        spec.covering = variant % 2 ? spec.covering : NULL;
        static const uint64_t series[] = {4, 1, 7, 0};
        for (size_t step = 0; step < NEEDLE__COUNT(series); step++) {
            every = series[step];
            assert_ok(follow(&lake, &spec, &schema, variant / 2, &report, &err));
            assert_non_null(strstr(report, ",\"snapshot_id\":9007199254740993}"));
            assert_int_equal(number_in(report, "\"files_scanned"), step == 0 ? 3 : variant % 2);
            assert_reports(report, every == 1 ? "\"num_entries\":60," : "\"num_entries\":90,");
            assert_ok(check_lake(&lake, is_deleted, &err));
            assert_ok(needle_index_compact(
                lake.root,
                &(needle_job_options){sizeof(needle_job_options), .fragment = step % 2 ? "a" : "b"}, NULL,
                &err));
            assert_ok(check_lake(&lake, is_deleted, &err));
        }

        columns[0].name = "renamed";
        assert_ok(follow(&lake, &spec, &schema, false, &report, &err));
        assert_reports(report, "\"key_columns\":[\"renamed\"]");
        columns[0].id = 3;
        assert_int_equal(follow(&lake, NULL, &schema, false, NULL, &err), NEEDLE_EINVAL);
        assert_non_null(strstr(err.message, "dropped"));
        assert_int_equal(build_lake(&lake, NULL, NULL, NULL), NEEDLE_EINVAL);
        remove_tree(lake.folder);
    }
}

static void an_old_snapshot_outlives_its_files(void **state)
{
    (void)state;
    needle_error err;
    needle_index *index;
    int changed;
    tiny_lake lake = make_lake(1, 5000, 900), old = lake;
    assert_ok(build_lake(&lake, NULL, NULL, &err));
    assert_ok(needle_index_open(lake.root, NULL, &index, &err));
    needle__snapshot *first = needle__snapshot_acquire(index);
    assert_ok(needle_index_refresh(index, &changed, &err));
    assert_false(changed);
    for (int i = 0; i < 2; i++) {
        write_lake_file(&lake, lake.files++);
        assert_ok(build_lake(&lake, NULL, NULL, &err));
        assert_ok(needle_index_compact(lake.root, NULL, NULL, &err));
    }
    assert_ok(needle_index_refresh(index, &changed, &err));
    assert_true(changed);
    remove_tree(lake.folder);
    assert_int_equal(needle_index_refresh(index, &changed, NULL), NEEDLE_ENOTFOUND);
    needle__snapshot *last = needle__snapshot_acquire(index);
    needle_index_close(index);
    assert_ok(check_value(&old, first, false, 77, NULL, &err));
    assert_ok(check_value(&lake, last, false, 77, NULL, &err));
    needle__snapshot_release(first);
    needle__snapshot_release(last);
}

static void a_sample_holds_each_visible_key_at_most_once(void **state)
{
    (void)state;
    needle_error err;
    needle_index *index;
    char *report;
    tiny_lake lake = make_lake(1, 900, 300);
    assert_ok(build_lake(&lake, NULL, NULL, &err));
    write_lake_file(&lake, lake.files++);
    assert_ok(build_lake(&lake, NULL, NULL, &err));
    assert_ok(needle_index_forget(lake.root, &(needle_text){"5", 1}, 1, 0, NULL, NULL, &err));
    assert_ok(needle_index_open(lake.root, NULL, &index, &err));
    for (size_t wanted = 0; wanted < 400; wanted += 133) {
        bool seen[300] = {[5] = true};
        size_t count = 0;
        assert_ok(needle_index_sample(index, wanted, wanted, &report, &err));
        for (char *p = report; (p = strpbrk(p, "0123456789")); count++) {
            size_t key = strtoul(p, &p, 10);
            assert_false(seen[key]);
            seen[key] = true;
        }
        assert_int_equal(count, NEEDLE__MIN(wanted, 299));
        needle_free(report);
    }
    needle_index_close(index);
    remove_tree(lake.folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_give_the_index_of_one_machine),
        cmocka_unit_test(deletes_come_and_go),
        cmocka_unit_test(an_old_snapshot_outlives_its_files),
        cmocka_unit_test(a_sample_holds_each_visible_key_at_most_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
