/* Canonical keys: their stored bytes, their order, and their text. */
#include <math.h>

#include "columns.h"

#include "base/digest.h"
#include "column/key.h"

#define KEY_TYPES                                                                                            \
    PLAIN(BOOL), SIZED(INT, 1), SIZED(INT, 2), SIZED(INT, 4), SIZED(INT, 8), SIZED(UINT, 1), SIZED(UINT, 8), \
        SIZED(FLOAT, 2), SIZED(FLOAT, 4), SIZED(FLOAT, 8), DECIMAL(9, 3), DECIMAL(38, 0), DECIMAL(38, 17),   \
        DECIMAL(38, 20), DECIMAL(76, 5), DECIMAL(76, 76), SIZED(DATE, 4), TIME(3), TIME(9),                  \
        TIMESTAMP(3, true), TIMESTAMP(9, false), PLAIN(UTF8), PLAIN(BINARY), SIZED(FIXED, 3),                \
        SIZED(UUID, 16)

static void the_stored_form_never_changes(void **state)
{
    const struct {
        needle__field first, second;
        const char *text, *hex;
    } cases[] = {
        {SIZED(INT, 1), {0}, "0", "80"},
        {SIZED(INT, 4), {0}, "-1", "7f"},
        {SIZED(INT, 4), {0}, "-257", "7dfeff"},
        {SIZED(INT, 2), {0}, "300", "82012c"},
        {SIZED(UINT, 8), {0}, "300", "82012c"},
        {DECIMAL(9, 2), {0}, "300", "82012c"},
        {DECIMAL(70, 41), {0}, "300", "82012c"},
        {SIZED(UINT, 8), {0}, "18446744073709551615", "88ffffffffffffffff"},
        {DECIMAL(20, 0), {0}, "18446744073709551615", "88ffffffffffffffff"},
        {SIZED(INT, 8), {0}, "-9223372036854775808", "778000000000000000"},
        {DECIMAL(9, 3), {0}, "-1.255", "7efe4b33"},
        {DECIMAL(70, 41), {0}, "-1.255", "7efe4b33"},
        {SIZED(DATE, 4), {0}, "1970-01-02", "83015180"},
        {TIMESTAMP(3, false), {0}, "1970-01-02", "83015180"},
        {TIMESTAMP(9, true), {0}, "1970-01-02T01:00:00.5+01:00", "8301518033"},
        {TIME(3), {0}, "00:00:01.5", "810133"},
        {TIME(9), {0}, "00:00:01.5", "810133"},
        {SIZED(FLOAT, 2), {0}, "1.5", "bff8000000000000"},
        {SIZED(FLOAT, 8), {0}, "-0", "8000000000000000"},
        {SIZED(FLOAT, 4), {0}, "nan", "fff8000000000000"},
        {PLAIN(BOOL), {0}, "TRUE", "01"},
        {PLAIN(UTF8), {0}, "a||b", "617c7c62"},
        {PLAIN(BINARY), SIZED(INT, 4), "AAE=||1", "00ff0100008101"},
        {SIZED(INT, 4), PLAIN(UTF8), "1\x1fx||", "810100787c7c"},
    };
    needle_error err;
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        const needle__field *parts[] = {&cases[i].first, &cases[i].second};
        needle__buf key = {0};
        char hex[64];
        assert_ok(needle__key_parse(parts, cases[i].second.name ? 2 : 1, text_of(cases[i].text), &key, &err));
        needle__hex(key.data, key.size, hex);
        assert_string_equal(hex, cases[i].hex);
        needle__buf_release(&key);
    }
}

static int sign(int order)
{
    return (order > 0) - (order < 0);
}

/* The order of two values, worked out from how columns store them. */
static int compare_values(const needle__column *column, size_t a, size_t b)
{
    needle__type type = column->field->type;
    if (type == NEEDLE__BOOL)
        return needle__bit(column->data.data, a) - needle__bit(column->data.data, b);
    if (type == NEEDLE__FLOAT) {
        double x = needle__column_float(column, a), y = needle__column_float(column, b);
        return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
    }
    needle__bytes x = needle__column_value(column, a), y = needle__column_value(column, b);
    if (type >= NEEDLE__UTF8)
        return sign(needle__bytes_compare(x, y));
    for (size_t i = x.left; i-- > 0;) {
        int flip = i + 1 == x.left && type != NEEDLE__UINT ? 0x80 : 0;
        if (x.next[i] != y.next[i])
            return sign((x.next[i] ^ flip) - (y.next[i] ^ flip));
    }
    return 0;
}

static void check_keys(const needle__column *const *parts, size_t count)
{
    const needle__field *fields[] = {parts[0]->field, parts[count - 1]->field};
    needle__buf key = {0}, other = {0}, text = {0};
    needle_error err;
    for (size_t a = 0; a < parts[0]->length; a++) {
        key.size = other.size = text.size = 0;
        assert_true(needle__key_encode(parts, count, a, &key));
        assert_ok(needle__key_format(fields, count, needle__buf_bytes(&key), &text, &err));
        assert_ok(
            needle__key_parse(fields, count, (needle_text){(char *)text.data, text.size}, &other, &err));
        assert_int_equal(needle__bytes_compare(needle__buf_bytes(&key), needle__buf_bytes(&other)), 0);
        for (size_t b = 0; b < a; b++) {
            int order = compare_values(parts[0], a, b);
            other.size = 0;
            needle__key_encode(parts, count, b, &other);
            assert_int_equal(sign(needle__bytes_compare(needle__buf_bytes(&key), needle__buf_bytes(&other))),
                             order ? order : compare_values(parts[count - 1], a, b));
        }
    }
    needle__buf_release(&key);
    needle__buf_release(&other);
    needle__buf_release(&text);
}

static void keys_sort_as_values_and_come_back_from_text(void **state)
{
    const needle__field types[] = {KEY_TYPES};
    uint64_t seed = 5;
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(types); i++) {
        needle__column lone = random_column(&types[i], 300, &seed, false);
        check_keys((const needle__column *[]){&lone}, 1);
        needle__column_release(&lone);
        for (size_t j = 0; j < NEEDLE__COUNT(types); j++) {
            needle__column first = random_column(&types[i], 25, &seed, false);
            needle__column second = random_column(&types[j], 25, &seed, false);
            check_keys((const needle__column *[]){&first, &second}, 2);
            needle__column_release(&first);
            needle__column_release(&second);
        }
    }
}

static bool same_stored(const needle__column *column, size_t a, size_t b)
{
    if (needle__column_is_null(column, a) || needle__column_is_null(column, b))
        return needle__column_is_null(column, a) == needle__column_is_null(column, b);
    if (column->field->type == NEEDLE__BOOL)
        return compare_values(column, a, b) == 0;
    return needle__bytes_compare(needle__column_value(column, a), needle__column_value(column, b)) == 0;
}

static needle__column column_of_runs(const needle__field *field, uint64_t *seed, bool nulls)
{
    needle__column pool = random_column(field, 6, seed, nulls), column = new_column(field);
    needle_error err;
    while (column.length < 400) {
        size_t row = unit_random(seed) % pool.length;
        for (size_t left = unit_random(seed) % 3 ? 1 : unit_random(seed) % 150; left > 0; left--)
            assert_ok(needle__column_append_slice(&column, &pool, row, 1, &err));
    }
    needle__column_truncate(&column, 400);
    needle__column_release(&pool);
    return column;
}

static void runs_end_where_a_part_changes(void **state)
{
    const needle__field types[] = {KEY_TYPES, PLAIN(NULL), PLAIN(JSON), PLAIN(UTF8)};
    uint64_t seed = 6;
    (void)state;
    for (size_t round = 0; round < NEEDLE__COUNT(types) * 8; round++) {
        needle__column first = column_of_runs(&types[round / 8], &seed, round % 4 > 1);
        needle__column second =
            column_of_runs(&types[unit_random(&seed) % NEEDLE__COUNT(types)], &seed, true);
        const needle__column *parts[] = {&first, &second};
        size_t count = 1 + round % 2;
        for (size_t row = 0; row < first.length; row++) {
            size_t end = row + 1;
            while (end < first.length && same_stored(&first, row, end) &&
                   same_stored(parts[count - 1], row, end))
                end++;
            assert_int_equal(needle__key_next_change(parts, count, row), end);
            needle__buf key = {0};
            bool has_null =
                needle__column_is_null(&first, row) || needle__column_is_null(parts[count - 1], row);
            assert_int_equal(needle__key_encode(parts, count, row, &key), !has_null);
            assert_true(!has_null || key.size == 0);
            needle__buf_release(&key);
        }
        needle__column_release(&first);
        needle__column_release(&second);
    }
}

static void bad_keys_are_refused(void **state)
{
    const needle__field *parts[] = {&PLAIN(UTF8), &SIZED(INT, 1)};
    needle__buf out = {0};
    needle_error err;
    (void)state;
    assert_int_equal(needle__key_parse(parts, 2, text_of("a"), &out, &err), NEEDLE_EINVAL);
    assert_non_null(strstr(err.message, "has 1 part, but 2 are needed"));
    assert_int_equal(needle__key_parse(parts, 2, text_of("a||1||2"), &out, &err), NEEDLE_EINVAL);
    assert_int_equal(needle__key_parse(parts, 2, text_of("a||128"), &out, &err), NEEDLE_EINVAL);
    assert_string_equal(err.message, "\"128\" is not a valid int8 for column \"x\": out of range");

    const needle__field types[] = {KEY_TYPES};
    uint64_t seed = 7;
    for (size_t round = 0; round < 20000; round++) {
        uint64_t bytes[2] = {unit_random(&seed), unit_random(&seed)};
        parts[0] = &types[round % NEEDLE__COUNT(types)];
        out.size = 0;
        needle_status st = needle__key_format(parts, 1 + round % 2,
                                              (needle__bytes){(uint8_t *)bytes, round % 17}, &out, &err);
        assert_true(st == NEEDLE_OK || st == NEEDLE_ECORRUPT);
    }
    needle__buf_release(&out);
}

static void compatibility_follows_the_form(void **state)
{
    (void)state;
    assert_true(needle__key_compatible(&SIZED(INT, 4), &SIZED(UINT, 8)));
    assert_true(needle__key_compatible(&SIZED(UINT, 8), &DECIMAL(20, 0)));
    assert_true(needle__key_compatible(&SIZED(DATE, 4), &TIMESTAMP(9, true)));
    assert_true(needle__key_compatible(&PLAIN(UTF8), &PLAIN(BINARY)));
    assert_false(needle__key_compatible(&PLAIN(UTF8), &SIZED(UUID, 16)));
    assert_false(needle__key_compatible(&SIZED(INT, 4), &SIZED(FLOAT, 8)));
    assert_false(needle__key_compatible(&SIZED(INT, 8), &TIMESTAMP(3, true)));
    assert_false(needle__key_compatible(&TIME(6), &TIMESTAMP(6, false)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_form_never_changes),
        cmocka_unit_test(keys_sort_as_values_and_come_back_from_text),
        cmocka_unit_test(runs_end_where_a_part_changes),
        cmocka_unit_test(bad_keys_are_refused),
        cmocka_unit_test(compatibility_follows_the_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
