#include "catalog/period.h"

#include <string.h>
#include <strings.h>

#include "catalog/spec.h"

/* Splits a period into its number and what follows that. */
static const char *split(const json_t *value, long long *count)
{
    const char *text = json_string_value(value);
    char *unit = (char *)"";
    *count = text ? strtoll(text, &unit, 10) : json_integer_value(value);
    return unit;
}

needle_status needle__period_check(const json_t *value, needle_error *err)
{
    long long count;
    int64_t ms;
    const char *unit = split(value, &count);
    if (count > 0 && strcasecmp(unit + strspn(unit, " "), "m") == 0)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the retention period \"%s\" is ambiguous: write \"%lldmin\" for minutes, and give "
            "months in days, such as \"365d\" for 12 months",
            json_string_value(value), count);
    if (count > 0 && !*unit)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the retention period %lld is ambiguous without a unit: write \"%lldd\" for days, or "
            "\"%llds\" for seconds",
            count, count, count);
    if (needle__spec_duration(value, "retention", &ms, NULL) != NEEDLE_OK)
        return needle__fail(err, NEEDLE_EINVAL,
                            "retention must be a duration such as \"90d\", \"12h\", \"30min\" or \"10s\", or "
                            "\"none\"; give months and years in days");
    return NEEDLE_OK;
}

needle_status needle__period_respell(json_t *spec, needle_error *err)
{
    long long count;
    const char *unit = split(json_object_get(spec, "retention"), &count);
    if (count <= 0 || (*unit && strcmp(unit, "m") != 0))
        return NEEDLE_OK;
    json_t *period = json_sprintf("%lld%s", count, *unit ? "min" : "s");
    return json_object_set_new(spec, "retention", period) == 0 ? NEEDLE_OK : needle__no_memory(err);
}
