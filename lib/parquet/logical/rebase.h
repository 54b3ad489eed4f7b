/* Converts dates and timestamps from Spark's legacy calendar to the proleptic Gregorian calendar, keeping
 * each date and time of day as it was written. The legacy calendar is that of java.util: it is Julian
 * before 1582-10-15, and has every zone at its modern standard offset before 1900. */
#ifndef NEEDLE_PARQUET_LOGICAL_REBASE_H
#define NEEDLE_PARQUET_LOGICAL_REBASE_H

#include "base/bytes.h"
#include "base/error.h"
#include "parquet/metadata/java_zone.h"

/* Both functions change their values in place. */
void needle__rebase_dates(uint8_t *days, size_t count);

/* Fails if a timestamp needs a zone that is not known. */
needle_status needle__rebase_timestamps(const needle__java_zone *zone, int32_t scale, uint8_t *values,
                                        size_t count, needle_error *err);

#endif
