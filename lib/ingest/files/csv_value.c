#include "ingest/files/csv_value.h"

#include "base/memory.h"
#include "ingest/files/csv_spelling.h"
#include "lake/write/append.h"

static bool is_number(const needle__field *field)
{
    return field->type >= NEEDLE__INT && field->type <= NEEDLE__DECIMAL;
}

static const char *respell(const needle__csv_spelling *s, const needle__field *field, needle_text text)
{
    if (field->type == NEEDLE__DATE || field->type == NEEDLE__TIMESTAMP)
        return needle__csv_date_respell(s, text);
    if (is_number(field))
        return needle__csv_number_respell(s, text);
    if (field->type == NEEDLE__DURATION)
        needle__csv_date_respell_duration(s, text);
    if (field->type == NEEDLE__BOOL &&
        needle__substring_is_any(text, (const char *[]){"t", "y", "yes", NULL}))
        needle__buf_text(&s->tools->scratch, "true");
    if (field->type == NEEDLE__BOOL && needle__substring_is_any(text, (const char *[]){"f", "n", "no", NULL}))
        needle__buf_text(&s->tools->scratch, "false");
    return NULL;
}

/* A spreadsheet's days from 1954 to 2091. */
static bool is_serial_day(int64_t number)
{
    return number >= 20000 && number < 70000;
}

/* Other small numbers in the column show that it is a plain count. */
static void note_small_time(const needle__csv_spelling *s, const needle__field *field, needle_text text)
{
    int64_t number;
    if (s->dialect->validator->rules.epoch_unit || !needle__append_read_int(field, text, &number))
        return;
    bool serial = is_serial_day(number);
    needle__csv_spelling_clashes(s, false, serial ? NEEDLE__SEEN_SERIAL_DAY : NEEDLE__SEEN_SMALL_NUMBER, 0);
}

/* The same days, with the time of day as a fraction. */
static bool is_serial_time(const needle__csv_spelling *s, needle_text text)
{
    enum { DAY_DIGITS = 5 };
    int64_t day;
    return text.size > DAY_DIGITS && (text.data[DAY_DIGITS] == '.' || text.data[DAY_DIGITS] == ',') &&
           !s->dialect->validator->rules.epoch_unit &&
           needle__append_read_int(&s->dialect->validator->table->stored.children[s->column],
                                   (needle_text){text.data, DAY_DIGITS}, &day) &&
           is_serial_day(day);
}

/* False for text that the standard form would take, but perhaps for another value than was meant. */
static bool is_standard(const needle__csv_spelling *s, const needle__field *field, needle_text text,
                        const char **ambiguity)
{
    needle__wide number;
    if (is_number(field))
        return needle__csv_number_is_standard(s, text, ambiguity);
    if (needle__append_may_be_dashless_date(field, text))
        *ambiguity = NEEDLE__DASHLESS_AMBIGUITY;
    else if (field->type == NEEDLE__DATE && !needle__read_exact(text, 0, false, &number))
        *ambiguity =
            "a number could count days from 1900, as spreadsheets do, or from 1970; write the date as "
            "2024-01-31";
    else if (field->type == NEEDLE__TIMESTAMP && is_serial_time(s, text))
        *ambiguity =
            "it looks like the days that spreadsheets count; write it as 2024-01-31 12:30:00, or give "
            "its --epoch-unit";
    else if (field->type == NEEDLE__TIMESTAMP && text.size <= 8)
        note_small_time(s, field, text);
    return !*ambiguity;
}

static needle_status advise_on_amount(needle_status st, needle_error *err)
{
    if (st != NEEDLE_EINVAL || !err)
        return st;
    needle_error said = *err;
    return needle__fail(err, st, "%s; write it as 1234.50, and give any unit or currency a column of its own",
                        said.message);
}

needle_status needle__csv_value_append(const needle__dialect *dialect, needle__parse_tools *tools,
                                       needle_text text, needle__column *batch, size_t position,
                                       needle_error *err)
{
    const needle__csv_spelling spelling = {dialect, tools, position};
    const needle__input_rules *rules = &dialect->validator->rules;
    needle__column *column = &batch->children[position];
    needle__buf *standard = &tools->scratch;
    const char *ambiguity = NULL;
    if (text.size > NEEDLE__LONGEST_RESPELLED)
        return needle__append_text(column, text, rules, &tools->room, err);
    if (is_standard(&spelling, column->field, text, &ambiguity)) {
        needle_status st = needle__append_text(column, text, rules, &tools->room, err);
        if (st != NEEDLE_EINVAL)
            return st;
        if (needle__substring_is_any(text, (const char *[]){"null", "\\N", "NA", "N/A", "#N/A", NULL}))
            return needle__column_append_nulls(column, 1, err);
    }
    standard->size = 0;
    if (!ambiguity)
        ambiguity = respell(&spelling, column->field, text);
    NEEDLE__TRY(needle__buf_status(standard, err));
    if (ambiguity)
        return needle__fail(err, NEEDLE_EINVAL, "\"%.*s\" is ambiguous: %s", (int)text.size, text.data,
                            ambiguity);
    needle_text respelled = {(const char *)standard->data, standard->size};
    if (respelled.size == 0 && is_number(column->field) && needle__csv_number_may_be_amount(text))
        return advise_on_amount(needle__append_text(column, text, rules, &tools->room, err), err);
    if (respelled.size == 0 ||
        (respelled.size == text.size && memcmp(respelled.data, text.data, text.size) == 0))
        return needle__append_text(column, text, rules, &tools->room, err);
    needle_status st = needle__append_text(column, respelled, rules, &tools->room, err);
    return st == NEEDLE_EINVAL ? needle__error_prefix(err, st, "\"%.*s\"", (int)text.size, text.data) : st;
}

needle_status needle__csv_value_check_columns(const needle__dialect *dialect, needle_error *err)
{
    const needle__row_validator *validator = dialect->validator;
    for (size_t i = 0; dialect->csv.spellings_seen && i < validator->table->stored.child_count; i++) {
        unsigned seen = dialect->csv.spellings_seen[i];
        if (seen & NEEDLE__SEEN_SERIAL_DAY && !(seen & NEEDLE__SEEN_SMALL_NUMBER))
            return needle__fail(err, NEEDLE_EINVAL,
                                "column \"%s\" has times of five digits, which look like the days that "
                                "spreadsheets count; write them as 2024-01-31, or give their --epoch-unit",
                                validator->names[i]);
    }
    return NEEDLE_OK;
}
