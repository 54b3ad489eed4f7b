/* Rendering stored covering values as JSON, each as a row of its column's type would show it. */
#ifndef NEEDLE_INDEX_FORMAT_COVERING_JSON_H
#define NEEDLE_INDEX_FORMAT_COVERING_JSON_H

#include "index/format/covering.h"

/* Takes one covering value, with its name and its JSON text. */
typedef void (*needle__covering_fn)(void *context, const char *name, needle_text json);

/* Visits every covering value except `value_count`. `paths` lead to the settings' columns in the table's
 * schema. */
needle_status needle__covering_visit(const needle__settings *settings, const needle__path *paths,
                                     needle__bytes stored, uint64_t rows, needle__covering_fn visit,
                                     void *context, needle_error *err);

#endif
