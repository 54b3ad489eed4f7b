/* For tests of managed lakes: one in a temporary folder, rows from text, and lookups as CSV. */
#ifndef NEEDLE_TESTS_MANAGED_H
#define NEEDLE_TESTS_MANAGED_H

#include "columns.h"

#include <ftw.h>
#include <needle/table.h>
#include <stdio.h>

#include "lake/state/pin.h"
#include "lake/write/staging.h"

typedef struct {
    char folder[32];
    needle_lake *lake;
} test_lake;

static inline int open_test_lake(void **state)
{
    needle_error err;
    test_lake *t = *state = calloc(1, sizeof *t);
    assert_non_null(t);
    (void)snprintf(t->folder, sizeof t->folder, "/tmp/needle-lake-XXXXXX");
    assert_non_null(mkdtemp(t->folder));
    assert_ok(needle_lake_init(t->folder, NULL, NULL, NULL, &err));
    assert_ok(needle_lake_open(t->folder, NULL, &t->lake, &err));
    return 0;
}

static inline int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static inline int close_test_lake(void **state)
{
    test_lake *t = *state;
    needle_lake_close(t->lake);
    int result = nftw(t->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(t);
    return result;
}

#define lake_test(test) cmocka_unit_test_setup_teardown(test, open_test_lake, close_test_lake)

/* Commits rows such as "1,a;2,b", in which an empty value is a null. */
static inline void add_rows(needle_lake *lake, const char *table, const char *rows)
{
    needle_error err;
    needle__pinned pinned;
    needle__staging *staging;
    assert_ok(needle__lake_pin(lake, table, 0, NULL, &pinned, NULL, &err));
    needle__column batch = new_column(&pinned.table->stored);
    while (*rows) {
        for (size_t i = 0; i < batch.field->child_count; i++) {
            char value[64] = "";
            size_t size = strcspn(rows, ",;");
            memcpy(value, rows, NEEDLE__MIN(size, sizeof value - 1));
            append_text(&batch.children[i], size ? value : NULL);
            rows += size + (rows[size] != '\0');
        }
        assert_ok(needle__column_commit(&batch, NULL, 1, &err));
    }
    needle__commit commit = {.kind = "user", .table_id = pinned.table->id};
    needle__commit_result result;
    assert_ok(needle__staging_open(&(needle__part_write_options){lake, pinned.table, 0, 16 << 20, 1, NULL, 0},
                                   &staging, &err));
    assert_ok(needle__staging_add(staging, &batch, &err));
    assert_ok(needle__staging_finish(staging, &commit.added, &commit.added_count, &err));
    assert_ok(needle__catalog_commit(lake->catalog, &commit, &result, NULL, &err));
    needle__staging_close(staging, false);
    needle__column_release(&batch);
    needle__pinned_release(&pinned);
}

static inline int collect_csv(void *context, const void *data, size_t size)
{
    for (const char *c = data; c < (const char *)data + size; c++) {
        if (*c != '\r')
            needle__buf_byte(context, *c == '\n' ? ';' : (uint8_t)*c);
    }
    return 0;
}

/* Looks a key up, or with NULL scans. `expected` is CSV with ';' for line ends, or the name of a status. */
static inline void assert_rows(needle_lake *lake, needle_query_options options, const char *key,
                               const char *expected)
{
    needle_error err;
    needle_query *query;
    needle__buf csv = {0};
    needle_output output = {sizeof output, collect_csv, &csv, NEEDLE_FORMAT_CSV, 0};
    needle_text text = text_of(key ? key : "");
    options.struct_size = sizeof options;
    needle_status st = key ? needle_lake_lookup(lake, &text, 1, &options, &query, &err)
                           : needle_lake_scan(lake, &options, &query, &err);
    if (st == NEEDLE_OK)
        st = needle_query_write(query, &output, &err);
    assert_string_equal(st == NEEDLE_OK ? needle__buf_string(&csv) : needle_status_name(st), expected);
    needle_query_close(query);
    needle__buf_release(&csv);
}

#endif
