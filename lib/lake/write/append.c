#include "lake/write/append.h"

/* The writer may know the column by another name than its field has. */
static needle_status refuse(const needle__field *field, needle_text text, needle__scalar_room *room,
                            needle_error *err)
{
    needle__field nameless = *field;
    needle__bytes value;
    nameless.name = "";
    return needle__scalar_parse(&nameless, text, room, &value, err);
}

needle_status needle__append_parsed(needle__column *column, needle_text text,
                                    const needle__input_rules *rules, needle__scalar_room *room,
                                    needle_error *err)
{
    const needle__field *field = column->field;
    needle__bytes value = {room->fixed, field->width};
    bool dashed = text.size > 4 && text.data[4] == '-', is_number = false;
    if (!dashed && needle__input_rules_time_unit(rules, field))
        NEEDLE__TRY(needle__input_rules_read_time(rules, field, text, &is_number, room->fixed, err));
    if (!is_number && (needle__scalar_read(field, text, room, &value) || room->spill.failed))
        return refuse(field, text, room, err);
    return needle__append_value(column, value, err);
}
