#include "index/null_columns.h"

#include "parquet/map.h"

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
