/* Makes the footer's list of SchemaElement. Each field gets its LogicalType and, for older readers, the
 * ConvertedType that LogicalTypes.md pairs with that LogicalType. */
#include "parquet/write/plan.h"

#define PAIR(logical, converted)                                 \
    {                                                            \
        NEEDLE__LOGICAL_##logical, NEEDLE__CONVERTED_##converted \
    }

/* Where a kind has several converted types, this is the first. */
static const struct {
    needle__logical logical;
    needle__converted converted;
} annotations[] = {
    [NEEDLE__NULL] = PAIR(NULL, NONE),
    [NEEDLE__BOOL] = PAIR(NONE, NONE),
    [NEEDLE__INT] = PAIR(INTEGER, INT_8),
    [NEEDLE__UINT] = PAIR(INTEGER, UINT_8),
    [NEEDLE__FLOAT] = PAIR(FLOAT16, NONE),
    [NEEDLE__DECIMAL] = PAIR(DECIMAL, DECIMAL),
    [NEEDLE__DATE] = PAIR(DATE, DATE),
    [NEEDLE__TIME] = PAIR(TIME, TIME_MILLIS),
    [NEEDLE__TIMESTAMP] = PAIR(TIMESTAMP, TIMESTAMP_MILLIS),
    [NEEDLE__DURATION] = PAIR(NONE, NONE),
    [NEEDLE__UTF8] = PAIR(STRING, UTF8),
    [NEEDLE__JSON] = PAIR(JSON, JSON),
    [NEEDLE__BINARY] = PAIR(NONE, NONE),
    [NEEDLE__FIXED] = PAIR(NONE, NONE),
    [NEEDLE__UUID] = PAIR(UUID, NONE),
    [NEEDLE__INTERVAL] = PAIR(NONE, INTERVAL),
    [NEEDLE__LIST] = PAIR(LIST, LIST),
    [NEEDLE__MAP] = PAIR(MAP, MAP),
    [NEEDLE__STRUCT] = PAIR(NONE, NONE),
};

static void annotate(const needle__field *field, needle__element *e)
{
    if ((field->type == NEEDLE__INT || field->type == NEEDLE__FLOAT) && field->width >= 4)
        return;
    e->logical = annotations[field->type].logical;
    e->converted = annotations[field->type].converted;
    if (e->logical == NEEDLE__LOGICAL_INTEGER) {
        e->converted += __builtin_ctz(field->width);
        e->precision = (int32_t)field->width * 8;
        e->flag = field->type == NEEDLE__INT;
    } else if (e->logical == NEEDLE__LOGICAL_DECIMAL) {
        e->precision = field->precision;
        e->scale = field->scale;
    } else if (e->logical == NEEDLE__LOGICAL_TIME || e->logical == NEEDLE__LOGICAL_TIMESTAMP) {
        e->converted = field->scale == 9 ? NEEDLE__CONVERTED_NONE : e->converted + (field->scale == 6);
        e->scale = field->scale;
        e->flag = field->utc;
    }
}

/* Restores what the field's first writer said, where its type alone would say something else. */
static void restore(const needle__field *field, const needle__out_leaf *leaf, needle__element *e)
{
    const needle__annotation *annotation = needle__field_annotation(field);
    e->storage = leaf ? leaf->storage : NEEDLE__STORAGE_USUAL;
    if (e->storage == NEEDLE__STORAGE_DURATION) {
        e->scale = field->scale;
    } else if (e->storage == NEEDLE__STORAGE_INT96) {
        e->storage = NEEDLE__STORAGE_USUAL;
        e->converted = NEEDLE__CONVERTED_NONE;
    } else if (e->storage == NEEDLE__STORAGE_MONTHS || e->storage == NEEDLE__STORAGE_INT128 ||
               e->storage == NEEDLE__STORAGE_UINT128) {
        e->logical = NEEDLE__LOGICAL_NONE;
        e->converted = NEEDLE__CONVERTED_NONE;
    } else if (annotation->storage == NEEDLE__STORAGE_UTC_TIME && field->type == NEEDLE__TIME) {
        e->flag = true;
    } else if (annotation->storage == NEEDLE__STORAGE_CONVERTED_ONLY && field->utc && field->scale < 9) {
        e->logical = NEEDLE__LOGICAL_NONE;
    } else if (annotation->storage == NEEDLE__STORAGE_VARIANT && field->type == NEEDLE__STRUCT) {
        e->storage = NEEDLE__STORAGE_VARIANT;
        e->logical = NEEDLE__LOGICAL_VARIANT;
    }
    e->logical_thrift = annotation->notes[NEEDLE__NOTE_LOGICAL_TYPE];
    if (annotation->converted == NEEDLE__CONVERTED_ENUM && e->logical == NEEDLE__LOGICAL_STRING)
        e->logical = NEEDLE__LOGICAL_NONE;
    if (annotation->converted)
        e->converted = annotation->converted;
}

/* `leaf` is NULL for a group. */
static void add(needle__out_plan *plan, const needle__field *field, needle__repetition repetition,
                const needle__out_leaf *leaf)
{
    needle__element *e = &plan->elements[plan->element_count++];
    *e = (needle__element){.name = field->name,
                           .physical = leaf ? (int32_t)leaf->physical : -1,
                           .length = leaf && leaf->physical == NEEDLE__PHYSICAL_FIXED ? leaf->width : 0,
                           .repetition = repetition,
                           .child_count = (int32_t)field->child_count,
                           .converted = NEEDLE__CONVERTED_NONE,
                           .id = field->has_id ? field->id : 0,
                           .has_id = field->has_id};
    annotate(field, e);
    restore(field, leaf, e);
}

/* Returns the leaf that follows those below `parent`. */
static const needle__out_leaf *add_children(needle__out_plan *plan, const needle__field *parent,
                                            const needle__out_leaf *leaf)
{
    static const needle__field list = {.name = "list", .type = NEEDLE__STRUCT, .child_count = 1};
    if (parent->type == NEEDLE__LIST)
        add(plan, &list, NEEDLE__REPEATED, NULL);
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *field = &parent->children[i];
        needle__repetition repetition = field->nullable ? NEEDLE__OPTIONAL : NEEDLE__REQUIRED;
        add(plan, field, parent->type == NEEDLE__MAP ? NEEDLE__REPEATED : repetition,
            needle__field_is_nested(field) ? NULL : leaf++);
        leaf = add_children(plan, field, leaf);
    }
    return leaf;
}

void needle__out_plan_list(needle__out_plan *plan)
{
    plan->element_count = 0;
    add(plan, &plan->root, NEEDLE__REQUIRED, NULL);
    add_children(plan, &plan->root, plan->leaves);
}
