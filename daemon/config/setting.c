#include "config/setting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/fail.h"
#include "support/words.h"

const setting *setting_find(const setting *table, needle_text name)
{
    for (const setting *spec = table; spec->name; spec++) {
        size_t same = 0;
        if (strlen(spec->name) != name.size)
            continue;
        while (same < name.size && spec->name[same] == (name.data[same] == '-' ? '_' : name.data[same]))
            same++;
        if (same == name.size)
            return spec;
    }
    return NULL;
}

static bool assign_text(char **field, const char *text, needle_error *err)
{
    if (!*text)
        return fail(err, "the value is empty");
    char *copy = strdup(text);
    if (!copy)
        return fail(err, "out of memory");
    free(*field);
    *field = copy;
    return true;
}

static bool assign_seconds(const setting *spec, uint64_t *field, const char *text, needle_error *err)
{
    char *end;
    double ms = strtod(text, &end) * 1000;
    if (end == text || *end || !(ms >= (double)spec->min && ms <= (double)spec->max))
        return fail(err, "\"%s\" is not a number of seconds from %g to %g", text, (double)spec->min / 1000,
                    (double)spec->max / 1000);
    *field = ms > 0 && ms < 1 ? 1 : (uint64_t)ms;
    return true;
}

bool setting_assign(const setting *spec, void *target, const char *text, needle_error *err)
{
    void *field = (char *)target + spec->offset;
    uint64_t count;
    switch (spec->kind) {
    case SETTING_FLAG:
        return parse_flag(text, field) || fail(err, "\"%s\" is not true or false", text);
    case SETTING_COUNT:
        if (!parse_count(text, &count) || count < spec->min || count > spec->max)
            return fail(err, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text, spec->min,
                        spec->max);
        *(uint64_t *)field = count;
        return true;
    case SETTING_SECONDS:
        return assign_seconds(spec, field, text, err);
    default:
        return assign_text(field, text, err);
    }
}

void setting_release_all(const setting *table, void *target)
{
    for (const setting *spec = table; spec->name; spec++) {
        if (spec->kind == SETTING_TEXT || spec->kind == SETTING_PATH || spec->kind == SETTING_LIST) {
            char **field = (void *)((char *)target + spec->offset);
            free(*field);
            *field = NULL;
        }
    }
}
