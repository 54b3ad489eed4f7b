#include "parquet/metadata/java_zone.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { MOST_CHANGES = 3 };

typedef struct needle__java_zone_history {
    const char *names; /* with spaces between them */
    int32_t standard_offset;
    int32_t first_shift;
    struct {
        int64_t at; /* 0 ends the list */
        int32_t shift;
    } changes[MOST_CHANGES];
} history;

static const history histories[] = {
#include "parquet/metadata/java_zones.inc"
};

/* Java's abbreviations that are not names in the tz database. */
static const char *const abbreviations[][2] = {
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"EST", "Etc/GMT+5"},
    {"HST", "Etc/GMT+10"},
    {"MST", "Etc/GMT+7"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
};

/* Java reads GMT+2, GMT+0230 and GMT+02:30 as offsets, and takes every other spelling of one for UTC. */
static int32_t custom_offset(const char *sign)
{
    char *end;
    long hours = strtol(sign + 1, &end, 10), minutes = 0;
    if (*end == ':') {
        minutes = strtol(end + 1, &end, 10);
    } else if (end - sign > 3) {
        minutes = hours % 100;
        hours /= 100;
    }
    if (*end || hours < 0 || hours > 23 || minutes < 0 || minutes > 59)
        return 0;
    return (int32_t)(hours * 60 + minutes) * (*sign == '-' ? -60 : 60);
}

static bool is_offset(const char *name, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(name, prefix, size) == 0 && (name[size] == '+' || name[size] == '-');
}

static const history *find_history(const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < NEEDLE__COUNT(histories); i++) {
        for (const char *next = histories[i].names; *next; next += strspn(next, " ")) {
            size_t length = strcspn(next, " ");
            if (length == size && memcmp(next, name, size) == 0)
                return &histories[i];
            next += length;
        }
    }
    return NULL;
}

needle__java_zone needle__java_zone_find(const char *name)
{
    needle__java_zone zone = {.name = name, .known = true};
    if (is_offset(name, "GMT")) {
        zone.standard_offset = custom_offset(name + strlen("GMT"));
        return zone;
    }
    if (is_offset(name, "UTC") || is_offset(name, "UT") || is_offset(name, "") || strcmp(name, "UT") == 0 ||
        strcmp(name, "Z") == 0)
        return zone;
    for (size_t i = 0; i < NEEDLE__COUNT(abbreviations); i++) {
        if (strcmp(name, abbreviations[i][0]) == 0)
            name = abbreviations[i][1];
    }
    zone.history = find_history(name);
    zone.known = zone.history != NULL;
    zone.standard_offset = zone.history ? zone.history->standard_offset : 0;
    return zone;
}

int32_t needle__java_zone_shift(const needle__java_zone *zone, int64_t second)
{
    const history *h = zone->history;
    if (!h)
        return 0;
    int32_t shift = h->first_shift;
    for (size_t i = 0; i < MOST_CHANGES && h->changes[i].at != 0 && second >= h->changes[i].at; i++)
        shift = h->changes[i].shift;
    return shift;
}
