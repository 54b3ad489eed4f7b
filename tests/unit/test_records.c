/* The record sorter gives qsort's order under any budget, and the tape gives back what it was given. */
#include "unit.h"

#include "base/memory.h"
#include "sort/nearly_sorted.h"
#include "sort/record_sort.h"
#include "sort/spill_buffer.h"

typedef struct {
    needle__record *records;
    size_t count, seen;
    uint8_t noise[1 << 18];
} batch;

static int compare(const void *left, const void *right)
{
    const needle__record *a = left, *b = right;
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    int order = needle__bytes_compare(a->key, b->key);
    return order ? order : (a->tie > b->tie) - (a->tie < b->tie);
}

static batch *random_batch(size_t count, uint64_t prefix_mask, uint64_t seed)
{
    batch *b = calloc(1, sizeof *b);
    assert_non_null(b);
    b->records = calloc(count + 1, sizeof *b->records);
    b->count = count;
    for (size_t i = 0; i < sizeof b->noise; i++)
        b->noise[i] = (uint8_t)(unit_random(&seed) % 3);
    for (size_t i = 0; i < count; i++) {
        size_t value_size = i % 997 == 5 ? 200000 : unit_random(&seed) % 9; /* longer than a run's buffer */
        b->records[i] = (needle__record){unit_random(&seed) & prefix_mask,
                                         {b->noise + unit_random(&seed) % 1000, unit_random(&seed) % 5},
                                         unit_random(&seed),
                                         {b->noise + i % 1000, value_size}};
    }
    return b;
}

static needle_status expect_next(void *context, const needle__record *record, needle_error *err)
{
    (void)err;
    batch *b = context;
    assert_true(b->seen < b->count);
    assert_int_equal(compare(record, &b->records[b->seen]), 0);
    assert_int_equal(needle__bytes_compare(record->value, b->records[b->seen++].value), 0);
    return NEEDLE_OK;
}

static needle_status sort_batch(batch *b, size_t lanes, uint64_t memory, const char *folder,
                                needle_error *err)
{
    needle__sorter *sorter;
    needle_status st = needle__sorter_open(lanes, memory, folder, &sorter, err);
    for (size_t i = 0; st == NEEDLE_OK && i < b->count; i++)
        st = needle__sorter_add(sorter, i % lanes, &b->records[i], err);
    qsort(b->records, b->count, sizeof *b->records, compare);
    if (st == NEEDLE_OK)
        st = needle__sorter_drain(sorter, expect_next, b, NULL, err);
    if (st == NEEDLE_OK)
        assert_int_equal(b->seen, b->count);
    needle__sorter_close(sorter);
    free(b->records);
    free(b);
    return st;
}

static void any_budget_gives_the_same_order(void **state)
{
    static const uint64_t masks[] = {UINT64_MAX, 0, 0xff, 0xf00000000000000f};
    static const uint64_t budgets[] = {1, 3 << 20, 1 << 30};
    static const size_t counts[] = {0, 1, 12000};
    (void)state;
    needle_error err;
    for (size_t m = 0; m < NEEDLE__COUNT(masks); m++) {
        for (size_t b = 0; b < NEEDLE__COUNT(budgets); b++) {
            for (size_t c = 0; c < NEEDLE__COUNT(counts); c++)
                assert_ok(sort_batch(random_batch(counts[c], masks[m], m), 1 + (m + b) % 3, budgets[b], NULL,
                                     &err));
        }
    }
}

static void a_folder_that_cannot_take_a_spill_is_named(void **state)
{
    (void)state;
    needle_error err;
    assert_int_not_equal(sort_batch(random_batch(2000, UINT64_MAX, 1), 1, 1, "/dev/null/spill", &err),
                         NEEDLE_OK);
    assert_non_null(strstr(err.message, "/dev/null/spill"));
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
        needle_error err;
        batch *b = random_batch(700, UINT64_MAX, 1);
        needle__fail_allocation(nth);
        needle_status st = sort_batch(b, 1, 1, NULL, &err);
        left = needle__fail_allocation(0);
        assert_int_equal(st, left > 0 ? NEEDLE_OK : NEEDLE_ENOMEM);
    }
}

static void a_tape_reads_across_its_file_and_its_tail(void **state)
{
    (void)state;
    needle_error err;
    uint8_t bytes[1000], back[1000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)unit_random(&seed);
    needle__spill_buffer tape = {.limit = 50};
    for (size_t size = 0; size < sizeof bytes;) {
        size_t more = unit_random(&seed) % 70;
        more = NEEDLE__MIN(more, sizeof bytes - size);
        assert_ok(needle__spill_buffer_append(&tape, bytes + size, more, &err));
        size += more;
        size_t from = unit_random(&seed) % (size + 1);
        assert_int_equal(needle__spill_buffer_size(&tape), size);
        assert_ok(needle__spill_buffer_read(&tape, from, back, size - from, &err));
        assert_memory_equal(back, bytes + from, size - from);
    }
    assert_true(tape.tail.size <= tape.limit);
    needle__spill_buffer_release(&tape);
}

static int compare_numbers(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void nearly_sorted_items_come_out_as_from_qsort(void **state)
{
    enum { MOST = 100 };
    uint64_t seed = 1;
    (void)state;
    for (size_t round = 0; round < 5000; round++) {
        int ours[MOST], expected[MOST];
        size_t count = round % MOST;
        for (size_t i = 0; i < count; i++)
            ours[i] = (int)i / 2;
        for (size_t strays = unit_random(&seed) % 4; strays > 0 && count > 0; strays--)
            ours[unit_random(&seed) % count] = (int)(unit_random(&seed) % MOST) - MOST / 4;
        memcpy(expected, ours, count * sizeof *ours);
        qsort(expected, count, sizeof *expected, compare_numbers);
        needle__sort_nearly_sorted(ours, count, sizeof *ours, compare_numbers);
        assert_memory_equal(ours, expected, count * sizeof *ours);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_budget_gives_the_same_order),
        cmocka_unit_test(a_folder_that_cannot_take_a_spill_is_named),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(a_tape_reads_across_its_file_and_its_tail),
        cmocka_unit_test(nearly_sorted_items_come_out_as_from_qsort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
