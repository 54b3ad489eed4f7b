/* Gathers warnings about input that was loaded anyway, such as columns that were left out. Any number of
 * threads may add to the set at once, and its size is fixed whatever the input. {0} is empty, and needs no
 * release. */
#ifndef NEEDLE_LAKE_WRITE_INPUT_WARNINGS_H
#define NEEDLE_LAKE_WRITE_INPUT_WARNINGS_H

#include <stdatomic.h>

#include "base/buf.h"
#include "base/control.h"

enum { NEEDLE__MOST_IGNORED_NAMES = 100, NEEDLE__IGNORED_NAME_BYTES = 128 };

typedef struct {
    struct needle__ignored_name {
        size_t size;
        char text[NEEDLE__IGNORED_NAME_BYTES];
    } ignored[NEEDLE__MOST_IGNORED_NAMES]; /* the first `ignored_count` never change */
    atomic_size_t ignored_count;
    atomic_bool more_ignored;
    atomic_bool padded_keys; /* a key began or ended with a blank */

    size_t names_warned;
    bool padding_warned;
} needle__input_warnings;

/* Records a column that was left out, or, if `parent` is not NULL, a member of that struct. A long name is
 * cut short. */
void needle__input_warnings_add_ignored(needle__input_warnings *warnings, const char *parent,
                                        needle_text name);

/* Appends the JSON members `ignored`, `more_ignored` and `padded_keys`, each only if it has something to say.
 */
void needle__input_warnings_report(const needle__input_warnings *warnings, needle__buf *json);

/* Logs the warnings that were added since the last call. Only one thread at a time may call this. */
void needle__input_warnings_log(needle__input_warnings *warnings, const needle__control *control);

#endif
