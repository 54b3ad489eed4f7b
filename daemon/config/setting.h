/* One setting: how its text becomes a field of a struct. */
#ifndef NEEDLE_DAEMON_CONFIG_SETTING_H
#define NEEDLE_DAEMON_CONFIG_SETTING_H

#include "support/fail.h"

typedef enum {
    SETTING_TEXT,    /* char *, never empty */
    SETTING_PATH,    /* text; in a file, a relative path starts at that file's folder */
    SETTING_LIST,    /* text with commas; in a file, also an array */
    SETTING_FLAG,    /* bool */
    SETTING_COUNT,   /* uint64_t */
    SETTING_SECONDS, /* uint64_t milliseconds */
} setting_kind;

enum {
    SETTING_ONLY_FLAG = 1, /* not in the environment or a file */
    SETTING_NO_FLAG = 2    /* a secret, which a command line would show to every user */
};

/* Describes one setting. A table of settings ends with an empty entry. */
typedef struct {
    const char *name;
    size_t offset;
    setting_kind kind;
    unsigned traits;     /* SETTING_ONLY_FLAG or SETTING_NO_FLAG */
    const char *initial; /* NULL: zero */
    uint64_t min;        /* in the field's own unit */
    uint64_t max;
    const char *help;
    const char *variable; /* NULL: NEEDLED_ and the name in capitals */
} setting;

/* Finds a setting by name, or returns NULL. Dashes in `name` stand for underscores. */
const setting *setting_find(const setting *table, needle_text name);

/* Parses a setting's text into its field of `target`. Errors do not name the setting, since only the caller
 * knows how it was spelled. */
bool setting_assign(const setting *spec, void *target, const char *text, needle_error *err);

void setting_release_all(const setting *table, void *target);

#endif
