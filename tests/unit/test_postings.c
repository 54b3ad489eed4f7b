/* Postings, row ranges and the blocks of a table of postings, each against a plain model. */
#include "lakes.h"

#include "index/format/posting.h"
#include "index/format/postings.h"

static size_t ranges_of_bits(uint64_t bits, needle__row_range *out)
{
    size_t count = 0;
    for (uint64_t row = 0; row < 64; row++) {
        if (bits >> row & 1)
            out[count++] = (needle__row_range){row, 1};
    }
    return needle__row_ranges_join(out, count);
}

static void subtracting_row_ranges_is_and_not(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint64_t rows = unit_random(&seed), mask = unit_random(&seed);
        rows = round % 2 ? rows | rows << 1 : rows;
        mask = round % 3 ? mask & mask << 1 : mask | mask << 1;
        needle__row_range a[64], b[64], left[64], expected[64];
        needle__row_ranges all = {a, ranges_of_bits(rows, a)}, hidden = {b, ranges_of_bits(mask, b)};
        size_t count = ranges_of_bits(rows & ~mask, expected);
        assert_int_equal(needle__row_ranges_subtract(all, hidden, left, count), count);
        assert_memory_equal(left, expected, count * sizeof *left);

        memcpy(a + all.count, b, hidden.count * sizeof *b);
        count = ranges_of_bits(rows | mask, expected);
        assert_int_equal(needle__row_ranges_order(a, all.count + hidden.count), count);
        assert_memory_equal(a, expected, count * sizeof *a);
    }
}

static void postings_round_trip_at_every_edge_of_the_packed_word(void **state)
{
    static const uint64_t edges[] = {0,       1,       2, 31, 32, 63, 64, 65, 4095, 4096, (1 << 20) - 1,
                                     1 << 20, 1U << 31};
    const size_t n = NEEDLE__COUNT(edges);
    (void)state;
    for (size_t i = 0; i < n * n * n * 2; i++) {
        uint64_t step = edges[i % n];
        needle__row_range row_ranges[] = {{edges[i / n % n], edges[i / n / n % n] + 1}, {1ULL << 50, 1}},
                          back[2];
        size_t count = 1 + i / n / n / n;
        needle__buf body = {0}, stored = {0};
        needle__posting_encode(row_ranges, count, &body);
        needle__buf_sized(&body, "sum", 3);
        assert_true(needle__posting_append(step, needle__buf_bytes(&body), &stored));

        needle__bytes in = needle__buf_bytes(&stored);
        needle__posting posting = {.file = 7};
        assert_true(needle__posting_next(&in, true, &posting));
        assert_true(in.left == 0 && posting.file == 7 + step && posting.range_count == count);
        assert_memory_equal(posting.covering.next, "sum", 3);
        needle__posting_row_ranges(&posting, back);
        assert_memory_equal(back, row_ranges, count * sizeof *row_ranges);
        for (size_t cut = 0; cut < stored.size; cut++)
            assert_false(needle__posting_next(&(needle__bytes){stored.data, cut}, true, &posting));
        needle__buf_release(&body);
        needle__buf_release(&stored);
    }
}

/* Every string over two bytes, in turn, so that most keys are prefixes of others. Every seventh is long. */
static needle__bytes nth_key(size_t n, uint8_t *room)
{
    size_t size = 0;
    for (size_t rest = n + 1; rest > 1; rest /= 2) {
        size_t repeats = size == 3 && n % 7 == 0 ? 40 : 1;
        memset(room + size, rest % 2 ? 0xff : 0, repeats);
        size += repeats;
    }
    return (needle__bytes){room, size};
}

static size_t postings_of(size_t n)
{
    if (n % 3 == 1)
        return 0;
    if (n == 300)
        return 50000;
    return n % 101 == 0 ? 200 : 1 + n % 2;
}

static void check_table(bool sorted, size_t keys)
{
    needle_error err;
    tiny_lake place = make_lake(0, 0, 0);
    needle_store *store;
    needle__sorter *sorter;
    needle__object_writer writer;
    needle__object object;
    uint8_t room[64];
    uint64_t size;
    assert_ok(needle_store_open(NULL, &store, &err));
    assert_ok(needle__sorter_open(1, 1 << 20, NULL, &sorter, &err));
    for (size_t n = 0; n < keys; n++) {
        needle__bytes key = nth_key(n, room);
        needle__buf body = {0};
        needle__posting_encode(&(needle__row_range){n, 1}, 1, &body);
        for (uint64_t file = postings_of(n); file-- > 0;) {
            needle__record record = {sorted ? needle__key_prefix(key) : needle__key_hash(key), key,
                                     file << 32, needle__buf_bytes(&body)};
            assert_ok(needle__sorter_add(sorter, 0, &record, &err));
        }
        needle__buf_release(&body);
    }
    needle__postings_layout layout = {.block_count = sorted ? 0 : 9, .ranges = 1};
    assert_ok(needle__object_create(&writer, store, place.root, NULL, NULL, &err));
    assert_ok(needle__postings_write(&writer, &layout, sorter, NULL, &err));
    assert_ok(needle__object_commit(&writer, 1, &size, &err));
    assert_ok(needle__object_map(&object, store, place.root, size, 1, NULL, &err));
    assert_ok(needle__object_load(&object, NULL, &err));

    needle__postings table = needle__postings_of(&object, 0, 1);
    for (size_t n = 0; n < keys + 100; n++) {
        needle__bytes key = nth_key(n, room), value;
        needle__span found;
        uint64_t block = needle__postings_bucket(&table, needle__key_hash(key));
        if (sorted)
            assert_ok(needle__postings_locate(&table, key, &block, NULL, &err));
        assert_ok(needle__postings_block(&table, block, &found, NULL, &err));
        assert_ok(needle__postings_search(&table, found, key, &found, NULL, &err));
        assert_ok(needle__object_bytes(&object, found.offset, found.size, &value, NULL, &err));
        size_t count = 0;
        for (needle__posting posting = {0}; value.left > 0; count++)
            assert_true(needle__posting_next(&value, false, &posting) && posting.file == count &&
                        posting.last.first == n);
        assert_int_equal(count, n < keys ? postings_of(n) : 0);
    }
    needle__object_close(&object);
    needle__object_writer_close(&writer);
    needle__sorter_close(sorter);
    needle_store_close(store);
    remove_tree(place.folder);
}

static void blocks_hold_exactly_their_keys(void **state)
{
    (void)state;
    for (size_t keys = 1; keys < 7000; keys *= 9) {
        check_table(false, keys);
        check_table(true, keys);
    }
}

static void mapping_tells_a_missing_object_from_a_damaged_one(void **state)
{
    (void)state;
    needle_error err;
    tiny_lake place = make_lake(0, 0, 0);
    needle__object object;
    assert_int_equal(needle__object_map(&object, NULL, place.root, 4096, 1, NULL, &err), NEEDLE_ENOTFOUND);
    needle__object_close(&object);

    FILE *empty = fopen(place.root, "w");
    assert_true(empty && fclose(empty) == 0);
    assert_int_equal(needle__object_map(&object, NULL, place.root, 4096, 1, NULL, &err), NEEDLE_ECORRUPT);
    needle__object_close(&object);
    remove_tree(place.folder);
}

static void ranges_of_hashes_meet_without_a_gap(void **state)
{
    (void)state;
    for (uint64_t count = 1; count < 300; count++) {
        for (uint64_t range = 0; range < count; range++) {
            assert_int_equal(needle__hash_range(needle__hash_range_start(range, count), count), range);
            assert_int_equal(needle__hash_range(needle__hash_range_start(range + 1, count) - 1, count),
                             range);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subtracting_row_ranges_is_and_not),
        cmocka_unit_test(postings_round_trip_at_every_edge_of_the_packed_word),
        cmocka_unit_test(blocks_hold_exactly_their_keys),
        cmocka_unit_test(mapping_tells_a_missing_object_from_a_damaged_one),
        cmocka_unit_test(ranges_of_hashes_meet_without_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
