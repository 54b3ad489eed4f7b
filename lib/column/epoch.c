#include "column/epoch.h"

#include <inttypes.h>

#include "column/scalar.h"

static const struct {
    const char *name;
    const char *word;
} units[] = {[NEEDLE__EPOCH_NONE] = {"", ""},
             [NEEDLE__EPOCH_S] = {"s", "seconds"},
             [NEEDLE__EPOCH_MS] = {"ms", "milliseconds"},
             [NEEDLE__EPOCH_US] = {"us", "microseconds"},
             [NEEDLE__EPOCH_NS] = {"ns", "nanoseconds"}};

needle_status needle__epoch_parse(const char *name, needle__epoch_unit *out, needle_error *err)
{
    *out = NEEDLE__EPOCH_NONE;
    if (!name)
        return NEEDLE_OK;
    for (needle__epoch_unit unit = NEEDLE__EPOCH_S; unit <= NEEDLE__EPOCH_NS; unit++) {
        if (strcmp(name, units[unit].name) == 0) {
            *out = unit;
            return NEEDLE_OK;
        }
    }
    return needle__fail(err, NEEDLE_EINVAL, "the epoch unit must be s, ms, us or ns, not \"%.40s\"", name);
}

const char *needle__epoch_name(needle__epoch_unit unit)
{
    return units[unit].name;
}

static void spell_day(int64_t number, needle__epoch_unit unit, char out[NEEDLE__SCALAR_TEXT])
{
    uint64_t rest;
    int64_t a_day = NEEDLE__DAY_SECONDS * (int64_t)needle__powers_of_ten[needle__epoch_scale(unit)];
    *needle__put_date(out, needle__floor_divide(number, a_day, &rest)) = '\0';
}

needle_status needle__epoch_check(int64_t number, needle__epoch_unit unit, needle_error *err)
{
    char as_given[NEEDLE__SCALAR_TEXT], as_likelier[NEEDLE__SCALAR_TEXT];
    needle__epoch_unit likelier = needle__epoch_likelier(number, unit);
    if (likelier == NEEDLE__EPOCH_NONE)
        return NEEDLE_OK;
    spell_day(number, unit, as_given);
    spell_day(number, likelier, as_likelier);
    return needle__fail(err, NEEDLE_EINVAL,
                        "%" PRId64 " is %s in %s since 1970, but %s in %s; give the unit, as with "
                        "--epoch-unit %s (epoch_unit)",
                        number, as_given, units[unit].word, as_likelier, units[likelier].word,
                        units[likelier].name);
}
