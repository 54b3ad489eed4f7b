#include "query/sweep/sweep_gather.h"

#include "base/helpers.h"
#include "column/text.h"

enum { SHARED_VALUES = 16384 }; /* take long enough to copy that a helper pays */

typedef struct {
    const needle_query *pass;
    needle__gather rows;
    needle__column *batch;
} job;

static needle_status write_keys(const job *j, size_t part, needle__column *column, needle_error *err)
{
    const needle__unit *units = j->rows.units;
    if (!units)
        return needle__column_append_nulls(column, j->rows.rows, err);
    for (size_t i = 0; i < j->rows.unit_count;) {
        const needle__answer *answer = units[i].answer;
        needle_text parts[NEEDLE__MAX_KEY_PARTS];
        uint64_t rows = 0;
        for (; i < j->rows.unit_count && units[i].answer == answer; i++)
            rows += units[i].rows;
        NEEDLE__TRY(needle__key_split(answer->text, j->pass->provider.table->key_count, parts, err));
        NEEDLE__TRY(needle__text_parse(column, parts[part], rows, err));
    }
    return NEEDLE_OK;
}

static needle_status gather_column(void *context, size_t slot, size_t worker, needle_error *err)
{
    const job *j = context;
    needle__origin origin = j->pass->shape.origins[slot];
    needle__column *column = &j->batch->children[slot];
    (void)worker;
    if (origin.kind == NEEDLE__FROM_KEY)
        return write_keys(j, origin.index, column, err);
    return needle__column_append_rows(column, &j->rows.from->children[slot], j->rows.places, j->rows.rows,
                                      err);
}

needle_status needle__sweep_gather(const needle_query *pass, needle__gather rows, needle__column *batch,
                                   needle_error *err)
{
    job j = {pass, rows, batch};
    size_t columns = batch->field->child_count;
    needle_status st = NEEDLE_OK;
    if (rows.rows * columns >= SHARED_VALUES) {
        st = needle__helpers_run(columns, needle__query_threads(pass), gather_column, &j, err);
    } else {
        for (size_t slot = 0; st == NEEDLE_OK && slot < columns; slot++)
            st = gather_column(&j, slot, 0, err);
    }
    if (st == NEEDLE_OK)
        return needle__column_commit(batch, NULL, rows.rows, err);
    if (st != NEEDLE_ENOMEM)
        needle__column_truncate(batch, batch->length);
    return st;
}
