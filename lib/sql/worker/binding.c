#include "sql/worker/binding.h"

#include "sql/worker/database.h"
#include "sql/worker/scan.h"
#include "sql/worker/stand_in.h"

#define WITHOUT_DUMMY "AS TABLE SELECT * EXCLUDE (\"" NEEDLE__DUCK_DUMMY "\") "

_Static_assert(NEEDLE__DUCK_LOOKUP == -1, "lookup() spells it");

static const char macros[] =
    "CREATE MACRO needle_table(name, reference) " WITHOUT_DUMMY "FROM needle_scan(name, reference, NULL);"
    "CREATE MACRO lookup(name, keys) " WITHOUT_DUMMY "FROM needle_scan(name, -1, keys);";

static void add_argument(duck_replacement *replacement, duck_value *value)
{
    needle__duck.replacement_scan_add_parameter(replacement, value);
    needle__duck.destroy_value(&value);
}

static void add_text(duck_replacement *replacement, const char *text)
{
    add_argument(replacement, needle__duck.create_varchar_length(text, strlen(text)));
}

static void replace_name(duck_replacement *replacement, const char *name, void *unused)
{
    (void)unused;
    const needle__duck_table *table = needle__duck_table_find(NEEDLE__WIRE_TABLE, name);
    if (!table)
        return;
    bool standing_in;
    int64_t reference = needle__duck_next_reference(&standing_in);
    if (standing_in) {
        needle__buf text = {0};
        needle__duck_stand_in(table, reference, &text);
        needle__duck.replacement_scan_set_function_name(replacement, "query");
        add_text(replacement, needle__buf_string(&text));
        needle__buf_release(&text);
        return;
    }
    needle__duck.replacement_scan_set_function_name(replacement, "needle_table");
    add_text(replacement, name);
    add_argument(replacement, needle__duck.create_int64(reference));
}

needle_status needle__duck_binding_register(duck_database *database, duck_connection *connection,
                                            needle_error *err)
{
    NEEDLE__TRY(needle__duck_scan_register(connection, err));
    needle__duck.add_replacement_scan(database, replace_name, NULL, NULL);
    return needle__duck_execute(connection, macros, err);
}
