/* The choices that advice compares, and what each costs in a month. */
#ifndef NEEDLE_ADVISE_COSTS_H
#define NEEDLE_ADVISE_COSTS_H

#include <needle/advise.h>

#include "base/buf.h"

typedef enum {
    NEEDLE__CHOICE_AS_IS,
    NEEDLE__CHOICE_INCLUDED,
    NEEDLE__CHOICE_PREPARED,
    NEEDLE__CHOICE_KEY_VALUE,
    NEEDLE__CHOICE_COUNT
} needle__choice_kind;

enum { NEEDLE__KEY_VALUE_READ_BYTES = 4096 }; /* that one read of a key-value store pays for */

typedef struct {
    const char *unavailable; /* the reason, or NULL */
    double requests, bytes;  /* of the mean lookup */
    double storage_bytes;    /* beyond the lake and its index */
    needle__buf command;
} needle__choice;

/* Copies a caller's options, with their defaults, and with 0 for what is free. */
needle_status needle__prices_load(const needle_advise_options *given, needle_advise_options *out,
                                  needle_error *err);

/* Appends the members of the report that compare NEEDLE__CHOICE_COUNT choices. */
void needle__costs_report(needle__choice *choices, const needle_advise_options *prices, needle__buf *out);

/* Appends a JSON number with `digits` digits after its point, whatever the locale. */
void needle__costs_number(needle__buf *out, const char *name, double value, int digits);

#endif
