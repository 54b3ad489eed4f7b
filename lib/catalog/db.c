#include "catalog/db.h"

needle_status needle__db_read_int(void *context, const needle__db_value *row, needle_error *err)
{
    (void)err;
    *(int64_t *)context = row->number;
    return NEEDLE_OK;
}
