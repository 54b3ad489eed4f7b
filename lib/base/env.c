#include "base/env.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

#define BLANKS " \t\r\n"

const char *needle__env(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, BLANKS)] ? value : NULL;
}

needle_status needle__setting_copy(char *out, size_t room, const char *text, const char *what,
                                   needle_error *err)
{
    text = text ? text + strspn(text, BLANKS) : "";
    size_t size = strlen(text);
    while (size > 0 && strchr(BLANKS, text[size - 1]))
        size--;
    if (size >= room)
        return needle__fail(err, NEEDLE_EINVAL, "%s is longer than %zu bytes", what, room - 1);
    memcpy(out, text, size);
    out[size] = '\0';
    return NEEDLE_OK;
}

needle_status needle__env_flag(const char *name, bool *out, needle_error *err)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    char value[64] = "";
    NEEDLE__TRY(needle__setting_copy(value, sizeof value, needle__env(name), name, err));
    for (size_t i = 0; i < NEEDLE__COUNT(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *out = i % 2;
            return NEEDLE_OK;
        }
    }
    return value[0] ? needle__fail(err, NEEDLE_EINVAL, "%s is \"%s\"; use true or false", name, value)
                    : NEEDLE_OK;
}

needle_status needle__env_number(const char *name, uint64_t least, uint64_t *out, needle_error *err)
{
    char value[64] = "";
    NEEDLE__TRY(needle__setting_copy(value, sizeof value, needle__env(name), name, err));
    if (!value[0])
        return NEEDLE_OK;
    *out = strtoull(value, NULL, 10);
    if (value[strspn(value, "0123456789")] || *out < least || *out > NEEDLE__LARGEST_SETTING)
        return needle__fail(err, NEEDLE_EINVAL,
                            "%s is \"%s\"; use a whole number from %" PRIu64 " to %" PRIu64, name, value,
                            least, NEEDLE__LARGEST_SETTING);
    return NEEDLE_OK;
}
