#include "catalog/source_offset.h"

#include "catalog/fence.h"

static needle_status read_claim(void *context, const needle__db_value *row, needle_error *err)
{
    needle__source_offset *offset = context;
    (void)err;
    offset->epoch = row[0].number;
    offset->from = row[1].number;
    offset->last_offset = row[2].number;
    offset->last_mark = row[3].number;
    return NEEDLE_OK;
}

needle_status needle__source_offset_claim(needle__catalog *catalog, int64_t table_id,
                                          needle__source_offset *offset, const needle__control *control,
                                          needle_error *err)
{
    needle__statement statement = {
        "INSERT INTO needle_offsets VALUES ($1, $2, $3, 1, -1, -1, 0) ON CONFLICT (table_id, source, "
        "partition_id)"
        " DO UPDATE SET epoch = needle_offsets.epoch + 1 RETURNING epoch, next_offset, last_offset, "
        "last_mark",
        NEEDLE__DB_VALUES(NEEDLE__SQL_INT(table_id), needle__db_text(offset->source),
                          NEEDLE__SQL_INT(offset->partition)),
        read_claim, offset};
    return needle__fence_run(catalog, &statement, NULL, control, err);
}
