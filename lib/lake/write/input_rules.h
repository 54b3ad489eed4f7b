/* What a writer has said about its input, such as the unit of its times, and how numbers are read as times
 * under those rules. */
#ifndef NEEDLE_LAKE_WRITE_INPUT_RULES_H
#define NEEDLE_LAKE_WRITE_INPUT_RULES_H

#include "catalog/table.h"
#include "column/epoch.h"
#include "column/scalar.h"
#include "lake/write/input_warnings.h"

/* {0} is the default. */
typedef struct {
    /* Of numbers for a timestamp or an integer time column. NEEDLE__EPOCH_NONE: the column's own, unless the
     * number is likelier in another. */
    needle__epoch_unit epoch_unit;
    /* A member or column that the table lacks makes the input bad, so that nothing is lost in silence. With
     * this, it is left out and noted instead. */
    bool ignore_unknown;
    needle__input_warnings *warnings; /* may be NULL, unless `ignore_unknown` */
    int32_t time_id;                  /* of the table's time column; 0: none */
} needle__input_rules;

static inline needle__input_rules needle__input_rules_of_table(needle__input_rules rules,
                                                               const needle__table_def *table)
{
    rules.time_id = table->time < 0 ? 0 : table->schema.children[table->time].id;
    return rules;
}

/* The unit in which a column counts time since 1970, if it does. */
static inline needle__epoch_unit needle__input_rules_time_unit(const needle__input_rules *rules,
                                                               const needle__field *field)
{
    if (field->type == NEEDLE__TIMESTAMP)
        return needle__epoch_of_scale(field->scale);
    return field->id == rules->time_id && field->type == NEEDLE__INT ? NEEDLE__EPOCH_MS : NEEDLE__EPOCH_NONE;
}

/* Whether such a column takes a number as it stands, which is the usual case. */
static inline bool needle__input_rules_take_as_is(const needle__input_rules *rules, needle__epoch_unit unit,
                                                  int64_t number)
{
    if (rules->epoch_unit)
        return rules->epoch_unit == unit;
    return needle__epoch_likelier(number, unit) == NEEDLE__EPOCH_NONE;
}

/* Writes the value of such a column for a number, which may have a fraction. *is_number is false, and nothing
 * is written, for other text. The message of NEEDLE_EINVAL does not name the column. */
needle_status needle__input_rules_read_time(const needle__input_rules *rules, const needle__field *field,
                                            needle_text text, bool *is_number, uint8_t *out,
                                            needle_error *err);

#endif
