/* Values as text, both ways. */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "columns.h"

#include "column/scalar.h"

static void text_parses_exactly_or_not_at_all(void **state)
{
    const struct {
        needle__field field;
        const char *text;
        const char *json; /* NULL: refused */
    } cases[] = {
        {PLAIN(BOOL), "False", "false"},
        {PLAIN(BOOL), "1", "true"},
        {PLAIN(BOOL), "yes", NULL},
        {SIZED(INT, 1), "-128", "-128"},
        {SIZED(INT, 1), "128", NULL},
        {SIZED(INT, 4), " +007\r\n", "7"},
        {SIZED(INT, 4), "42.0", "42"},
        {SIZED(INT, 4), "1.5", NULL},
        {SIZED(INT, 8), "1.23457E+11", NULL},
        {SIZED(INT, 4), "1,000", NULL},
        {SIZED(INT, 4), "0x10", NULL},
        {SIZED(INT, 4), "", NULL},
        {SIZED(INT, 4), "-", NULL},
        {SIZED(INT, 4), ".", NULL},
        {SIZED(INT, 8), "9223372036854775808", NULL},
        {SIZED(UINT, 8), "18446744073709551615", "18446744073709551615"},
        {SIZED(UINT, 8), "18446744073709551616", NULL},
        {SIZED(UINT, 4), "-1", NULL},
        {DECIMAL(5, 2), "-.5", "\"-0.50\""},
        {DECIMAL(5, 2), "999.990", "\"999.99\""},
        {DECIMAL(5, 2), "1000", NULL},
        {DECIMAL(5, 2), "0.001", NULL},
        {DECIMAL(5, 2), "12e-2", "\"0.12\""},
        {DECIMAL(5, 2), "-0E-10", "\"0.00\""},
        {DECIMAL(5, 2), "1e99999999999999999999", NULL},
        {DECIMAL(38, 0), "1e38", NULL},
        {DECIMAL(39, 0), "1e38", "\"100000000000000000000000000000000000000\""},
        {SIZED(FLOAT, 8), "100", "100.0"},
        {SIZED(FLOAT, 8), "-0", "-0.0"},
        {SIZED(FLOAT, 8), "1e22", "1e+22"},
        {SIZED(FLOAT, 8), "0.00001234", "1.234e-5"},
        {SIZED(FLOAT, 8), "4.9e-324", "5e-324"},
        {SIZED(FLOAT, 8), "-inf", "\"-Infinity\""},
        {SIZED(FLOAT, 8), "NaN", "\"NaN\""},
        {SIZED(FLOAT, 8), "1e309", NULL},
        {SIZED(FLOAT, 8), "1,5", NULL},
        {SIZED(FLOAT, 4), "0.1", "0.1"},
        {SIZED(FLOAT, 4), "1e-50", NULL},
        {SIZED(FLOAT, 2), "0.1", "0.1"},
        {SIZED(FLOAT, 2), "65520", NULL},
        {SIZED(DATE, 4), "2024-02-29", "\"2024-02-29\""},
        {SIZED(DATE, 4), "2023-02-29", NULL},
        {SIZED(DATE, 4), "2024-13-01", NULL},
        {SIZED(DATE, 4), "19782", "\"2024-02-29\""},
        {SIZED(DATE, 4), "20240229", NULL},
        {SIZED(DATE, 4), "2024-02-29 00:00:00", "\"2024-02-29\""},
        {SIZED(DATE, 4), "2024-02-29T00:00:01", NULL},
        {SIZED(DATE, 4), "-0001-12-31", "\"-0001-12-31\""},
        {TIME(3), "23:59", "\"23:59:00.000\""},
        {TIME(3), "24:00:00", "\"24:00:00.000\""},
        {TIME(3), "24:00:01", NULL},
        {TIMESTAMP(3, true), "2024-01-31 12:00:00,25+05:30", "\"2024-01-31T06:30:00.250Z\""},
        {TIMESTAMP(3, true), "2024-01-31t23:00-0100", "\"2024-02-01T00:00:00.000Z\""},
        {TIMESTAMP(3, true), "2024-01-31 12:00:00 UTC", "\"2024-01-31T12:00:00.000Z\""},
        {TIMESTAMP(3, true), "2024-01-31T12:00:00.0001Z", NULL},
        {TIMESTAMP(3, true), "2024-01-31T12:00:00+1", NULL},
        {TIMESTAMP(3, true), "2024-01-31T", NULL},
        {TIMESTAMP(3, false), "-1", "\"1969-12-31T23:59:59.999\""},
        {TIMESTAMP(3, false), "9223372036854775807", "\"+292278994-08-17T07:12:55.807\""},
        {TIMESTAMP(9, false), "2024-01-31T12:00:00.1234567890", "\"2024-01-31T12:00:00.123456789\""},
        {TIMESTAMP(9, false), "2263-01-01", NULL},
        {PLAIN(UTF8), " a\n", "\" a\\n\""},
        {PLAIN(UTF8), "\xff", NULL},
        {PLAIN(BINARY), "_-8", "\"/+8=\""},
        {PLAIN(BINARY), "", "\"\""},
        {PLAIN(BINARY), "hello", NULL},
        {SIZED(FIXED, 3), "AAE=", NULL},
        {SIZED(UUID, 16), "00112233445566778899AABBCCDDEEFF", "\"00112233-4455-6677-8899-aabbccddeeff\""},
        {SIZED(UUID, 16), "001122334-455-6677-8899-aabbccddeeff", NULL},
        {NESTED(LIST, PLAIN(BOOL)), "[]", NULL},
    };
    needle_error err;
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle__column column = new_column(&cases[i].field);
        needle_status st = needle__text_parse(&column, text_of(cases[i].text), 2, &err);
        if (st != (cases[i].json ? NEEDLE_OK : NEEDLE_EINVAL))
            fail_msg("case \"%s\"", cases[i].text);
        if (cases[i].json)
            assert_json(&column, 1, cases[i].json);
        needle__column_release(&column);
    }
}

static size_t significant_digits(const char *text)
{
    const char *first = text + strspn(text, "-0."), *end = text + strcspn(text, "e");
    while (end > first && (end[-1] == '0' || end[-1] == '.'))
        end--;
    return (size_t)(end - first) - (memchr(first, '.', (size_t)(end - first)) != NULL);
}

static bool reads_as(const char *text, size_t width, uint64_t bits)
{
    uint64_t parsed = 0;
    return !needle__read_float(text_of(text), width, (uint8_t *)&parsed) && parsed == bits;
}

/* printf rounds correctly, so it is the oracle: no fewer digits do, and as many are no nearer. */
static void check_float(uint64_t bits, size_t width)
{
    needle__field field = SIZED(FLOAT, (uint32_t)width);
    needle__column column = needle__scalar_column(&field, (const uint8_t *)&bits);
    double value = needle__column_float(&column, 0);
    char ours[NEEDLE__SCALAR_TEXT], theirs[NEEDLE__SCALAR_TEXT];
    if (isnan(value))
        return;
    *needle__put_float(ours, (const uint8_t *)&bits, width) = '\0';
    if (!reads_as(ours, width, bits))
        fail_msg("%a is not %s", value, ours);
    int digits = (int)significant_digits(ours);
    if (isinf(value) || value == 0)
        return;
    snprintf(theirs, sizeof theirs, "%.*e", digits - 1, value);
    if (reads_as(theirs, width, bits) && strtold(ours, NULL) != strtold(theirs, NULL))
        fail_msg("%s is nearer than %s", theirs, ours);
    snprintf(theirs, sizeof theirs, "%.*e", digits - 2, value);
    if (digits > 1 && reads_as(theirs, width, bits))
        fail_msg("%s is shorter than %s", theirs, ours);
}

static void floats_print_the_fewest_digits(void **state)
{
    uint64_t seed = 8;
    (void)state;
    for (uint64_t bits = 0; bits < 0x8000; bits++)
        check_float(bits, 2);
    for (uint64_t near = 0; near < UINT64_C(3) * 2047; near++) { /* around each power of two */
        check_float((near / 3 << 52) + near % 3 - 1, 8);
        check_float((uint32_t)((near / 3 << 23) + near % 3 - 1), 4);
    }
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = unit_random(&seed);
        double ordinary = (double)(bits >> i % 61) / (double)needle__powers_of_ten[i % 20];
        check_float(bits, 8);
        check_float(needle__load64(&ordinary), 8);
        check_float(bits >> 32, 4);
    }
}

static void the_calendar_agrees_with_libc(void **state)
{
    uint64_t seed = 9;
    (void)state;
    for (int i = 0; i < 20000; i++) {
        time_t seconds = (time_t)unit_random(&seed) >> (12 + i % 25);
        struct tm parts;
        char ours[NEEDLE__SCALAR_TEXT], rest[32];
        assert_non_null(gmtime_r(&seconds, &parts));
        strftime(rest, sizeof rest, "-%m-%dT%H:%M:%S.000", &parts);
        *needle__put_timestamp(ours, seconds * 1000, 3, false) = '\0';
        char *end;
        assert_int_equal(strtol(ours, &end, 10), parts.tm_year + 1900);
        assert_string_equal(end, rest);
        __int128 ns;
        assert_int_equal(needle__text_parse_bound(ours, true, &ns, NULL), NEEDLE_OK);
        assert_true(ns == (__int128)seconds * 1000000000);
    }
}

static void bounds_cover_whole_days_and_milliseconds(void **state)
{
    static const struct {
        const char *text;
        int64_t lower, upper;
    } cases[] = {
        {"1970-01-02", 86400000000000, 172799999999999},
        {"-2", -2000000, -1000001},
        {"1970-01-01T00:00:01Z", 1000000000, 1000000000},
    };
    __int128 ns;
    needle_error err;
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases) * 2; i++) {
        assert_ok(needle__text_parse_bound(cases[i / 2].text, i % 2, &ns, &err));
        assert_true(ns == (i % 2 ? cases[i / 2].upper : cases[i / 2].lower));
    }
    assert_int_equal(needle__text_parse_bound("yesterday", false, &ns, &err), NEEDLE_EINVAL);
    assert_non_null(strstr(err.message, "\"yesterday\" is not a time"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_parses_exactly_or_not_at_all),
        cmocka_unit_test(floats_print_the_fewest_digits),
        cmocka_unit_test(the_calendar_agrees_with_libc),
        cmocka_unit_test(bounds_cover_whole_days_and_milliseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
