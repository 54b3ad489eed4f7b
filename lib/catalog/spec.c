#include "catalog/spec.h"

#include <string.h>

#include "base/buf.h"
#include "base/json_load.h"
#include "base/memory.h"

enum { LONGEST_NAME = 128 };

needle_status needle__spec_parse(const char *text, const char *what, json_t **out, needle_error *err)
{
    json_error_t problem;
    if (!text)
        text = "";
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) /* a byte order mark */
        text += 3;
    NEEDLE__TRY(needle__json_load(text, strlen(text), JSON_REJECT_DUPLICATES, out, &problem, err));
    if (!*out)
        return needle__fail(err, NEEDLE_EINVAL, "%s is not valid JSON: line %d, column %d: %s", what,
                            problem.line, problem.column, problem.text);
    return json_is_object(*out) ? NEEDLE_OK
                                : needle__fail(err, NEEDLE_EINVAL, "%s must be a JSON object", what);
}

needle_status needle__spec_check_members(json_t *object, const char *const *known, const char *what,
                                         needle_error *err)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *const *name = known;
        while (*name && strcmp(*name, json_object_iter_key(at)) != 0)
            name++;
        if (*name)
            continue;
        needle__buf names = {0};
        for (name = known; *name; name++)
            needle__buf_printf(&names, "%s%s", name == known ? "" : ", ", *name);
        needle__error_set(err, NEEDLE_EINVAL, "%s has no setting \"%s\"; it takes %s", what,
                          json_object_iter_key(at), needle__buf_string(&names));
        needle__buf_release(&names);
        return NEEDLE_EINVAL;
    }
    return NEEDLE_OK;
}

needle_status needle__spec_check_name(const char *name, needle_error *err)
{
    if (!name)
        return needle__fail(err, NEEDLE_EINVAL, "a table needs a \"name\"");
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (size == 0 || size > LONGEST_NAME || name[size])
        return needle__fail(err, NEEDLE_EINVAL,
                            "\"%s\" cannot name a table: use 1 to %d letters, digits, '_' and '-'", name,
                            LONGEST_NAME);
    return NEEDLE_OK;
}

needle_status needle__spec_duration(const json_t *value, const char *what, int64_t *ms, needle_error *err)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"", 1000},      {"ms", 1},         {"s", 1000},       {"m", 60000},  {"h", 3600000},
                 {"d", 86400000}, {"hour", 3600000}, {"day", 86400000}, {"min", 60000}};
    const int64_t longest = (int64_t)1 << 50;
    const char *text = json_string_value(value);
    char *unit = (char *)"";
    *ms = 0;
    if (!value || json_is_null(value) || (text && strcmp(text, "none") == 0))
        return NEEDLE_OK;
    int64_t count = -1;
    if (text)
        count = strtoll(text, &unit, 10);
    else if (json_is_integer(value))
        count = json_integer_value(value);
    if (unit == text)
        count = strlen(text) > 2 ? 1 : -1; /* "day" is one day */
    for (size_t i = 0; i < NEEDLE__COUNT(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && count >= 0 && count < longest / units[i].ms) {
            *ms = count * units[i].ms;
            return NEEDLE_OK;
        }
    }
    return needle__fail(err, NEEDLE_EINVAL,
                        "%s must be a duration such as \"90d\", \"12h\", \"30min\" or \"10s\", or \"none\"",
                        what);
}
