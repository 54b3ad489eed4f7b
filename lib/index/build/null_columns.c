#include "index/build/null_columns.h"

#include "parquet/map/map.h"

static needle_status has_values(needle__bytes map, size_t leaf, bool *out, needle_error *err)
{
    needle__leaf_map pages;
    NEEDLE__TRY(needle__map_leaf(map, leaf, &pages, err));
    *out = false;
    for (size_t i = 0; !*out && i < pages.page_count; i++)
        *out = pages.pages[i].values > 0;
    return NEEDLE_OK;
}

needle_status needle__null_columns_exist(needle__bytes map, const needle__schema *schema, bool *out,
                                         needle_error *err)
{
    bool filled = true;
    for (size_t leaf = 0; filled && leaf < schema->leaf_count; leaf++)
        NEEDLE__TRY(has_values(map, leaf, &filled, err));
    *out = !filled;
    return NEEDLE_OK;
}

needle_status needle__null_columns_blank(needle__bytes map, const needle__node *node, needle__field *field,
                                         needle_error *err)
{
    for (size_t i = 0; i < field->child_count; i++)
        NEEDLE__TRY(needle__null_columns_blank(map, &node->children[i], &field->children[i], err));
    bool filled = needle__field_is_nested(field);
    for (size_t i = 0; !filled && i < node->leaf_count; i++)
        NEEDLE__TRY(has_values(map, node->first_leaf + i, &filled, err));
    if (!filled)
        needle__union_blank(field);
    return NEEDLE_OK;
}

static bool has_scalars(const needle__field *field)
{
    bool any = !needle__field_is_nested(field) && field->type != NEEDLE__NULL;
    for (size_t i = 0; !any && i < field->child_count; i++)
        any = has_scalars(&field->children[i]);
    return any;
}

bool needle__null_columns_hollow(const needle__field *field)
{
    bool hollow = needle__field_is_nested(field) && !has_scalars(field);
    for (size_t i = 0; !hollow && i < field->child_count; i++)
        hollow = needle__null_columns_hollow(&field->children[i]);
    return hollow;
}

/* Only the types' numbers are taken away, so that they can be given back. */
static void take_types(needle__field *field)
{
    field->type = NEEDLE__NULL;
    for (size_t i = 0; i < field->child_count; i++)
        take_types(&field->children[i]);
}

/* Gives back its type to each field that has a value in `column`. Returns whether any still has none. */
static bool restore_filled(const needle__column *column, needle__field *field)
{
    if (column->field->type == NEEDLE__NULL)
        return false;
    if (column->null_count < column->length)
        field->type = column->field->type;
    if (field->type == NEEDLE__NULL)
        return true;
    if (field->type == NEEDLE__MAP) /* it has a struct of entries even if it is always empty */
        field->children->type = NEEDLE__STRUCT;
    bool blank = false;
    for (size_t i = 0; i < field->child_count; i++)
        blank |= restore_filled(&column->children[i], &field->children[i]);
    return blank;
}

static void blank_unrestored(needle__field *field)
{
    if (field->type == NEEDLE__NULL)
        needle__union_blank(field);
    for (size_t i = 0; i < field->child_count; i++)
        blank_unrestored(&field->children[i]);
}

/* Reads until each field has shown a value, which is nearly always in the first batch. */
needle_status needle__null_columns_read(needle__scan *scan, const bool *chosen, needle__field *schema,
                                        needle_error *err)
{
    for (size_t i = 0; i < schema->child_count; i++) {
        if (chosen[i])
            take_types(&schema->children[i]);
    }
    for (bool blank = true; blank;) {
        needle__column *batch;
        NEEDLE__TRY(needle__scan_next(scan, &batch, err));
        blank = false;
        for (size_t i = 0, at = 0; batch && i < schema->child_count; i++) {
            if (chosen[i])
                blank |= restore_filled(&batch->children[at++], &schema->children[i]);
        }
    }
    blank_unrestored(schema);
    return NEEDLE_OK;
}
