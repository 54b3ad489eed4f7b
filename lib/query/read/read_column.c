#include "query/read/read_column.h"

#include "column/cast.h"
#include "column/text.h"
#include "source/directory/hive.h"

static needle_status open_cursor(void *context, size_t leaf, needle__cursor **out, needle_error *err)
{
    needle__reader *reader = context;
    const needle__mapped_file *file = &reader->request->hit->file;
    needle__leaf_map map;
    NEEDLE__TRY(needle__map_leaf(file->map, leaf, &map, err));
    needle__cursor_open(&reader->cursor, &file->schema->leaves[leaf], &map, reader->request->input);
    *out = &reader->cursor;
    return NEEDLE_OK;
}

static needle__selection selection_of(needle__reader *reader)
{
    const needle__reader_request *r = reader->request;
    return (needle__selection){r->hit->file.schema, open_cursor, reader, r->row_ranges, r->range_count};
}

static needle_status read_stored(needle__reader *reader, size_t index, needle__column *column,
                                 needle_error *err)
{
    needle__selection selection = selection_of(reader);
    return needle__assemble(&reader->assembler, &selection, index, column, err);
}

static needle_status read_cast(needle__reader *reader, size_t index, needle__column *column,
                               needle_error *err)
{
    const needle__reader_request *r = reader->request;
    needle__column stored = {0};
    needle_status st = needle__column_init(&stored, &r->hit->file.schema->root.children[index], err);
    if (st == NEEDLE_OK)
        st = read_stored(reader, index, &stored, err);
    if (st == NEEDLE_OK)
        st = needle__cast_append(column, &stored, r->shape->table->match, err);
    needle__column_release(&stored);
    return st;
}

static needle_status repeat_key(const needle__reader_request *r, size_t part, needle__column *column,
                                needle_error *err)
{
    needle_text parts[NEEDLE__MAX_KEY_PARTS];
    NEEDLE__TRY(needle__key_split(r->key, r->shape->table->key_count, parts, err));
    return needle__text_parse(column, parts[part], r->rows, err);
}

static const needle__constant *constant_of(const needle__reader_request *r, size_t slot)
{
    for (size_t i = 0; i < r->hit->constant_count && slot < r->shape->work.child_count; i++) {
        if (r->hit->constants[i].column == r->shape->columns[slot])
            return &r->hit->constants[i];
    }
    return NULL;
}

needle_status needle__read_column(needle__reader *reader, needle__origin origin, size_t slot,
                                  needle__column *column, needle_error *err)
{
    const needle__reader_request *r = reader->request;
    if (needle__slot_is_time(r->shape, slot) && !r->with_time)
        return needle__column_append_nulls(column, r->rows, err);
    const needle__constant *constant = constant_of(r, slot);
    if (constant)
        return constant->text.data ? needle__hive_append(column, constant->text, r->rows, err)
                                   : needle__column_append_nulls(column, r->rows, err);
    switch (origin.kind) {
    case NEEDLE__FROM_FILE:
        return read_stored(reader, origin.index, column, err);
    case NEEDLE__FROM_CAST:
        return read_cast(reader, origin.index, column, err);
    case NEEDLE__FROM_KEY:
        return repeat_key(r, origin.index, column, err);
    case NEEDLE__FROM_TENANT:
        return needle__text_parse(column, r->shape->table->tenant->text, r->rows, err);
    case NEEDLE__FROM_NONE:
        return needle__cast_absent(column, r->rows, err);
    default:
        return NEEDLE_OK;
    }
}

needle_status needle__read_leaf(needle__reader *reader, needle__origin origin, size_t leaf,
                                needle__column *column, needle_error *err)
{
    needle__selection selection = selection_of(reader);
    return needle__assemble_leaf(&reader->assembler, &selection, origin.index, leaf, column, err);
}

const needle__node *needle__read_node(const needle__reader_request *r, needle__origin origin, size_t slot)
{
    if ((origin.kind != NEEDLE__FROM_FILE && origin.kind != NEEDLE__FROM_CAST) || constant_of(r, slot) ||
        (needle__slot_is_time(r->shape, slot) && !r->with_time))
        return NULL;
    return &r->hit->file.schema->node.children[origin.index];
}
