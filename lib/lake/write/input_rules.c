#include "lake/write/input_rules.h"

#include "base/memory.h"
#include "expr/text_cursor.h"

enum { FRACTION_DIGITS = 20, SHOWN_BYTES = 60 };

static needle_text trim(needle_text text)
{
    needle__bytes trimmed = needle__trimmed((needle__bytes){(const uint8_t *)text.data, text.size});
    return (needle_text){(const char *)trimmed.next, trimmed.left};
}

/* A stated unit is believed, short of a year past 11000: that is input with numbers in two units. */
static needle_status judge(const needle__input_rules *rules, needle__epoch_unit own, needle__wide number,
                           needle_error *err)
{
    needle__wide_divide(&number, needle__powers_of_ten[FRACTION_DIGITS / 2]);
    needle__wide_divide(&number, needle__powers_of_ten[FRACTION_DIGITS / 2]);
    if (rules->epoch_unit == own || !needle__wide_is_small(&number) || number.limbs[0] > INT64_MAX)
        return NEEDLE_OK;
    int64_t whole = number.negative ? -(int64_t)number.limbs[0] : (int64_t)number.limbs[0];
    if (!rules->epoch_unit)
        return needle__epoch_check(whole, own, err);
    if (needle__epoch_likelier(whole, rules->epoch_unit) > rules->epoch_unit)
        return needle__epoch_check(whole, rules->epoch_unit, err);
    return NEEDLE_OK;
}

static needle_status refuse_fraction(const needle__input_rules *rules, needle__epoch_unit own,
                                     needle_text text, needle_error *err)
{
    int shown = (int)NEEDLE__MIN(text.size, SHOWN_BYTES);
    if (rules->epoch_unit)
        return needle__fail(err, NEEDLE_EINVAL,
                            "%.*s %s is finer than the column's unit, %s, and is not rounded", shown,
                            text.data, needle__epoch_name(rules->epoch_unit), needle__epoch_name(own));
    return needle__fail(
        err, NEEDLE_EINVAL,
        "%.*s is no whole number of %s since 1970; if it counts another unit, give --epoch-unit, "
        "and if it counts days as spreadsheets do, write it as 2024-01-31T12:00:00",
        shown, text.data, needle__epoch_name(own));
}

needle_status needle__input_rules_read_time(const needle__input_rules *rules, const needle__field *field,
                                            needle_text text, bool *is_number, uint8_t *out,
                                            needle_error *err)
{
    needle__epoch_unit own = needle__input_rules_time_unit(rules, field);
    needle__epoch_unit given = rules->epoch_unit ? rules->epoch_unit : own;
    needle__wide number;
    text = trim(text);
    *is_number = !needle__read_exact(text, FRACTION_DIGITS, false, &number);
    if (!*is_number)
        return NEEDLE_OK;
    NEEDLE__TRY(judge(rules, own, number, err));
    if (!needle__wide_rescale(&number,
                              needle__epoch_scale(own) - needle__epoch_scale(given) - FRACTION_DIGITS))
        return refuse_fraction(rules, own, text, err);
    if (!needle__wide_store(&number, field, out))
        return needle__fail(err, NEEDLE_EINVAL, "%.*s is out of range for the column",
                            (int)NEEDLE__MIN(text.size, SHOWN_BYTES), text.data);
    return NEEDLE_OK;
}
