#include "sql/information.h"

#include <strings.h>

#include "base/memory.h"

enum { CATALOG, SCHEMA, TABLE, TABLE_TYPE, COLUMN = TABLE_TYPE, POSITION, DATA_TYPE, NULLABLE, FACT_COUNT };

/* clang-format off */
#define TEXT(title) {.name = (title), .type = NEEDLE__UTF8}
/* clang-format on */

static const needle__field of_tables[] = {TEXT("table_catalog"), TEXT("table_schema"), TEXT("table_name"),
                                          TEXT("table_type")};
static const needle__field of_columns[] = {
    TEXT("table_catalog"),
    TEXT("table_schema"),
    TEXT("table_name"),
    TEXT("column_name"),
    {.name = "ordinal_position", .type = NEEDLE__INT, .width = 8},
    TEXT("data_type"),
    TEXT("is_nullable"),
};

static needle__sql_table describe(const char *name, needle__sql_route route, const needle__field *fields,
                                  size_t count)
{
    needle__field schema = {
        .name = "", .type = NEEDLE__STRUCT, .child_count = count, .children = (needle__field *)fields};
    return (needle__sql_table){
        .name = name, .route = route, .schema = schema, .key = -1, .time = -1, .rows = 1};
}

needle_status needle__sql_information_find(needle__visible_tables *visible, const char *name,
                                           const needle__sql_table **out, needle_error *err)
{
    needle__sql_table table;
    *out = NULL;
    if (strcasecmp(name, "tables") == 0)
        table = describe("tables", NEEDLE__SQL_ABOUT_TABLES, of_tables, NEEDLE__COUNT(of_tables));
    else if (strcasecmp(name, "columns") == 0)
        table = describe("columns", NEEDLE__SQL_ABOUT_COLUMNS, of_columns, NEEDLE__COUNT(of_columns));
    else
        return NEEDLE_OK;
    return needle__visible_tables_add(visible, &table, out, err);
}

static needle_status add_row(const char *const *facts, int64_t position, const size_t *columns,
                             needle__column *batch, needle_error *err)
{
    for (size_t i = 0; i < batch->field->child_count; i++) {
        const char *fact = facts[columns[i]];
        needle__bytes value = fact ? (needle__bytes){(const uint8_t *)fact, strlen(fact)}
                                   : (needle__bytes){(const uint8_t *)&position, sizeof position};
        NEEDLE__TRY(needle__column_append_value(&batch->children[i], value, 1, err));
    }
    return needle__column_commit(batch, NULL, 1, err);
}

typedef struct {
    const size_t *columns;
    needle__column *batch;
} listing;

static needle_status list_table(void *context, const needle__sql_table *table, needle_error *err)
{
    const listing *l = context;
    const char *facts[FACT_COUNT] = {"needle", "main", table->name, table->is_view ? "VIEW" : "BASE TABLE"};
    return add_row(facts, 0, l->columns, l->batch, err);
}

static needle_status list_columns(void *context, const needle__sql_table *table, needle_error *err)
{
    const listing *l = context;
    const char *facts[FACT_COUNT] = {"needle", "main", table->name};
    needle__buf type = {0};
    needle_status st = NEEDLE_OK;
    for (size_t c = 0; st == NEEDLE_OK && c < table->schema.child_count; c++) {
        const needle__field *field = &table->schema.children[c];
        type.size = 0;
        needle__field_describe(field, &type);
        facts[COLUMN] = field->name;
        facts[DATA_TYPE] = needle__buf_string(&type);
        facts[NULLABLE] = field->nullable ? "YES" : "NO";
        st = type.failed ? needle__no_memory(err) : add_row(facts, (int64_t)c + 1, l->columns, l->batch, err);
    }
    needle__buf_release(&type);
    return st;
}

needle_status needle__sql_information_rows(const needle__visible_tables *visible,
                                           const needle__sql_table *table, const size_t *columns,
                                           needle__column *batch, needle_error *err)
{
    return needle__visible_tables_walk(visible,
                                       table->route == NEEDLE__SQL_ABOUT_TABLES ? list_table : list_columns,
                                       &(listing){columns, batch}, err);
}
