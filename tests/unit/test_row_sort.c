/* Sorting rows, in memory and on disk, against the order of their keys. */
#include "columns.h"

#include "column/key.h"
#include "sort/row_sort.h"

typedef struct {
    needle__arena arena;
    needle__field columns[4], root; /* two to sort by, the row's number, and every layout */
    needle__column rows;
    needle__row_sort_options opts;
} fixture;

static void make_rows(fixture *f, needle__field first, needle__field second, size_t count, uint64_t seed)
{
    static const char *const names[] = {"a", "b"};
    needle_error err;
    *f = (fixture){.columns = {named("a", first), named("b", second), named("n", SIZED(INT, 8))}};
    f->columns[3] = named("rest", every_layout(&f->arena));
    f->root = (needle__field){"", NEEDLE__STRUCT, .child_count = 4, .children = f->columns};
    f->rows = random_column(&f->root, count, &seed, true);
    needle__column_clear(&f->rows.children[2]);
    for (uint64_t n = 0; n < count; n++)
        assert_ok(
            needle__column_append_value(&f->rows.children[2], (needle__bytes){(uint8_t *)&n, 8}, 1, &err));
    f->opts.schema = &f->root;
    assert_ok(needle__order_resolve(&f->arena, &f->root, names, 2, &f->opts.order, &err));
}

static void release(fixture *f)
{
    needle__column_release(&f->rows);
    needle__arena_release(&f->arena);
}

static needle_status sort_into(const fixture *f, needle__column *out, uint64_t *spilled, needle_error *err)
{
    needle__row_sorter *sorter;
    needle__column *batch = NULL;
    NEEDLE__TRY(needle__row_sorter_open(&f->opts, &sorter, err));
    needle_status st = needle__row_sorter_add(sorter, &f->rows, err);
    while (st == NEEDLE_OK && (st = needle__row_sorter_next(sorter, &batch, err)) == NEEDLE_OK && batch)
        st = needle__column_append_slice(out, batch, 0, batch->length, err);
    *spilled = needle__row_sorter_spilled(sorter);
    needle__row_sorter_close(sorter);
    return st;
}

static int compare_keys(const needle__column *column, size_t a, size_t b)
{
    needle__buf x = {0}, y = {0};
    bool has_x = needle__key_encode(&column, 1, a, &x), has_y = needle__key_encode(&column, 1, b, &y);
    int order =
        has_x && has_y ? needle__bytes_compare(needle__buf_bytes(&x), needle__buf_bytes(&y)) : has_y - has_x;
    needle__buf_release(&x);
    needle__buf_release(&y);
    return order;
}

/* The row numbers break every tie, so a strict order also proves that no row came twice. */
static void check_sort(fixture *f, size_t memory_bytes, bool spills)
{
    needle_error err;
    needle__column sorted = new_column(&f->root);
    uint64_t spilled = 0;
    f->opts.memory_bytes = memory_bytes;
    assert_ok(sort_into(f, &sorted, &spilled, &err));
    assert_int_equal(sorted.length, f->rows.length);
    assert_int_equal(spilled > 0, spills);
    assert_sound(&sorted);
    for (size_t row = 0; row < sorted.length; row++) {
        int order = row > 0 ? 0 : -1;
        for (size_t i = 0; i < 3 && order == 0; i++)
            order = compare_keys(&sorted.children[i], row - 1, row);
        assert_true(order < 0);
        assert_same_value(&sorted, row, &f->rows, (size_t)needle__column_int(&sorted.children[2], row));
    }
    needle__column_release(&sorted);
}

static void every_type_sorts_as_its_keys_do(void **state)
{
    const needle__field types[] = {PLAIN(BOOL),     SIZED(INT, 1),   PLAIN(BINARY),   SIZED(INT, 8),
                                   SIZED(UINT, 4),  SIZED(UINT, 8),  SIZED(FLOAT, 2), SIZED(FLOAT, 8),
                                   DECIMAL(38, 2),  DECIMAL(70, 0),  SIZED(DATE, 4),  TIMESTAMP(9, true),
                                   SIZED(FIXED, 7), SIZED(UUID, 16), SIZED(FLOAT, 4)};
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(types); i++) {
        fixture f;
        make_rows(&f, types[i], types[(i + 1) % NEEDLE__COUNT(types)], 1500, i);
        check_sort(&f, 1 << 30, false);
        f.opts.threads = i % 3; /* with two, one merges ahead */
        check_sort(&f, 40000, true);
        release(&f);
    }
}

static void many_runs_merge_in_several_passes(void **state)
{
    fixture f;
    (void)state;
    make_rows(&f, PLAIN(BOOL), SIZED(INT, 1), 4500, 1);
    check_sort(&f, 1, true); /* a run for each row, which is more than 64 times 64 */
    check_sort(&f, 8000, true);
    release(&f);
}

static void a_merge_that_runs_ahead_can_be_left_unfinished(void **state)
{
    fixture f;
    needle_error err;
    needle__row_sorter *sorter;
    needle__column *batch;
    (void)state;
    make_rows(&f, SIZED(INT, 8), PLAIN(BINARY), 4500, 1);
    f.opts.memory_bytes = 40000;
    f.opts.threads = 2;
    assert_ok(needle__row_sorter_open(&f.opts, &sorter, &err));
    assert_ok(needle__row_sorter_add(sorter, &f.rows, &err));
    assert_ok(needle__row_sorter_next(sorter, &batch, &err));
    assert_in_range(batch->length, 1, f.rows.length / 32);
    needle__row_sorter_close(sorter);
    release(&f);
}

static void long_shared_prefixes_do_not_exhaust_the_stack(void **state)
{
    static uint8_t text[200000];
    fixture f;
    needle_error err;
    (void)state;
    make_rows(&f, PLAIN(BINARY), PLAIN(NULL), 9, 2);
    needle__column_clear(&f.rows.children[0]);
    for (size_t i = 0; i < f.rows.length; i++)
        assert_ok(needle__column_append_value(&f.rows.children[0], (needle__bytes){text, sizeof text - i % 4},
                                              1, &err));
    check_sort(&f, 1 << 30, false);
    release(&f);
}

static void no_rows_give_no_batch(void **state)
{
    fixture f;
    (void)state;
    make_rows(&f, PLAIN(BOOL), PLAIN(BOOL), 0, 1);
    check_sort(&f, 1, false);
    release(&f);
}

static void any_allocation_may_fail(void **state)
{
    fixture f;
    (void)state;
    make_rows(&f, PLAIN(BINARY), SIZED(INT, 4), 30, 3);
    f.opts.memory_bytes = 2500;
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
        needle_error err;
        uint64_t spilled;
        needle__column sorted = new_column(&f.root);
        needle__fail_allocation(nth);
        needle_status st = sort_into(&f, &sorted, &spilled, &err);
        left = needle__fail_allocation(0);
        assert_int_equal(st, left > 0 ? NEEDLE_OK : NEEDLE_ENOMEM);
        needle__column_release(&sorted);
    }
    release(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_sorts_as_its_keys_do),
        cmocka_unit_test(many_runs_merge_in_several_passes),
        cmocka_unit_test(a_merge_that_runs_ahead_can_be_left_unfinished),
        cmocka_unit_test(long_shared_prefixes_do_not_exhaust_the_stack),
        cmocka_unit_test(no_rows_give_no_batch),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
