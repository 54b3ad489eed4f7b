/* The options with which a writer describes its input: the unit of its times, and whether to ignore unknown
 * columns. The functions here read numbers as times by those options. */
#ifndef NEEDLE_LAKE_WRITE_INPUT_RULES_H
#define NEEDLE_LAKE_WRITE_INPUT_RULES_H

#include "catalog/table.h"
#include "column/epoch.h"
#include "column/scalar.h"
#include "lake/write/input_warnings.h"

/* {0} is the default. */
typedef struct {
    /* The unit of numbers that are given for a timestamp or for an integer time column. NEEDLE__EPOCH_NONE
     * means the column's own unit, and refuses a number that is likelier to be a time in another unit. */
    needle__epoch_unit epoch_unit;
    /* A member or column that the table lacks makes the input bad, so that nothing is lost in silence. With
     * this option, it is left out and named in a warning instead. */
    bool ignore_unknown;
    needle__input_warnings *warnings; /* may be NULL, unless `ignore_unknown` */
    int32_t time_id;                  /* the field id of the table's time column, or 0 */
} needle__input_rules;

static inline needle__input_rules needle__input_rules_of_table(needle__input_rules rules,
                                                               const needle__table_def *table)
{
    rules.time_id = table->time < 0 ? 0 : table->schema.children[table->time].id;
    return rules;
}

/* The unit in which a column counts time since 1970, or NEEDLE__EPOCH_NONE for any other column. */
static inline needle__epoch_unit needle__input_rules_time_unit(const needle__input_rules *rules,
                                                               const needle__field *field)
{
    if (field->type == NEEDLE__TIMESTAMP)
        return needle__epoch_of_scale(field->scale);
    return field->id == rules->time_id && field->type == NEEDLE__INT ? NEEDLE__EPOCH_MS : NEEDLE__EPOCH_NONE;
}

/* Whether a column that counts time in `unit` takes the number without conversion, which is the usual case.
 */
static inline bool needle__input_rules_take_as_is(const needle__input_rules *rules, needle__epoch_unit unit,
                                                  int64_t number)
{
    if (rules->epoch_unit)
        return rules->epoch_unit == unit;
    return needle__epoch_likelier(number, unit) == NEEDLE__EPOCH_NONE;
}

/* Converts a number, which may have a fraction, to the value of a column that counts time, and writes the
 * value to `out`. For text that is not a number, *is_number is false and nothing is written. The message of
 * NEEDLE_EINVAL does not name the column. */
needle_status needle__input_rules_read_time(const needle__input_rules *rules, const needle__field *field,
                                            needle_text text, bool *is_number, uint8_t *out,
                                            needle_error *err);

#endif
