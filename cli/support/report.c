/* Any report as readable text. No list of a report's fields is kept here, so new ones show by themselves. */
#include "support/report.h"

#include <inttypes.h>
#include <string.h>

#include "support/console.h"
#include "support/text.h"

enum { MAX_COLUMNS = 32, INDENT = 2, LONG_LIST = 80, LONG_TEXT = 400, EXCERPT = 60 };

static bool holds_objects(const cJSON *item)
{
    return item->child && (cJSON_IsObject(item) || cJSON_IsObject(item->child));
}

/* Prints text if `print`, and returns its width either way. */
static size_t put_text(const char *text, size_t size, bool print)
{
    if (print)
        cli_print_escaped(text, size);
    return cli_put_escaped(NULL, text, size);
}

/* Writers put kilobytes of encoded schema in a file's metadata. */
static size_t put_excerpt(needle_text text, bool print)
{
    char note[64];
    size_t size = EXCERPT;
    while (size > 0 && (text.data[size] & 0xc0) == 0x80)
        size--;
    snprintf(note, sizeof note, "... (%zu bytes; --json shows all)", text.size);
    size_t width = put_text(text.data, size, print);
    return width + put_text(note, strlen(note), print);
}

/* The same for a value: a list is its items with commas between, and nothing is a dash. */
static size_t put_value(const cJSON *item, bool print)
{
    if (!item || cJSON_IsNull(item) || (!item->child && (cJSON_IsArray(item) || cJSON_IsObject(item))))
        return put_text("-", 1, print);
    needle_text text = cli_json_text(item);
    if (text.size > LONG_TEXT)
        return put_excerpt(text, print);
    size_t width = put_text(text.data, text.size, print);
    for (const cJSON *part = item->child; part; part = part->next) {
        width += put_value(part, print);
        width += part->next ? put_text(", ", 2, print) : 0;
    }
    return width;
}

typedef struct {
    const char *name;
    size_t width;
    bool numeric;
} column;

/* Prints the cells of `row`, or the heading if that is NULL. */
static void show_row(const column *columns, size_t count, const cJSON *row, int indent)
{
    int gap = indent;
    for (const column *c = columns; c < columns + count; c++) {
        const cJSON *cell = cli_json_member(row, c->name);
        int spare =
            (int)(c->width - (row ? put_value(cell, false) : put_text(c->name, strlen(c->name), false)));
        cli_printf("%*s", gap + (c->numeric ? spare : 0), "");
        if (row)
            put_value(cell, true);
        else
            put_text(c->name, strlen(c->name), true);
        gap = 2 + (c->numeric ? 0 : spare);
    }
    cli_printf("\n");
}

static void show_columns(const cJSON *list, const char *const *names, size_t count, int indent)
{
    column columns[MAX_COLUMNS];
    count = count < MAX_COLUMNS ? count : MAX_COLUMNS;
    for (size_t i = 0; i < count; i++) {
        column c = {names[i], put_text(names[i], strlen(names[i]), false),
                    cJSON_IsNumber(cli_json_member(list->child, names[i]))};
        for (const cJSON *row = list->child; row; row = row->next) {
            size_t width = put_value(cli_json_member(row, c.name), false);
            c.width = width > c.width ? width : c.width;
        }
        columns[i] = c;
    }
    show_row(columns, count, NULL, indent);
    for (const cJSON *row = list->child; row; row = row->next)
        show_row(columns, count, row, indent);
}

void cli_show_columns(const cJSON *list, const char *const *names, size_t count)
{
    show_columns(list, names, count, 0);
}

void cli_show_table(const cJSON *list, int indent)
{
    const char *names[MAX_COLUMNS];
    size_t count = 0;
    if (!list || !list->child)
        return;
    for (const cJSON *row = list->child; row; row = row->next) {
        for (const cJSON *cell = row->child; cell && count < MAX_COLUMNS; cell = cell->next) {
            size_t i = 0;
            while (i < count && strcmp(names[i], cell->string) != 0)
                i++;
            if (i == count)
                names[count++] = cell->string;
        }
    }
    show_columns(list, names, count, indent);
}

static bool fits_a_table(const cJSON *list)
{
    for (const cJSON *row = list->child; row; row = row->next)
        for (const cJSON *cell = row->child; cell; cell = cell->next)
            if (holds_objects(cell))
                return false;
    return cJSON_GetArraySize(list->child) <= MAX_COLUMNS;
}

/* A list too long for a line, such as one of paths, gets a line for each item, starting at `margin`. */
static void show_value(const cJSON *item, int margin)
{
    if (!item->child || put_value(item, false) <= LONG_LIST) {
        put_value(item, true);
        return;
    }
    for (const cJSON *part = item->child; part; part = part->next) {
        if (part != item->child)
            cli_printf("\n%*s", margin, "");
        put_value(part, true);
    }
}

static bool is_upper_bound(const cJSON *object, const cJSON *item)
{
    return (strcmp(item->string, "num_keys") == 0 || strcmp(item->string, "num_entries") == 0) &&
           cJSON_IsFalse(cli_json_member(object, "counts_exact"));
}

static void show_scalars(const cJSON *object, int indent)
{
    size_t widest = 0;
    for (const cJSON *item = object->child; item; item = item->next) {
        size_t width = holds_objects(item) ? 0 : put_text(item->string, strlen(item->string), false);
        widest = width > widest ? width : widest;
    }
    for (const cJSON *item = object->child; item; item = item->next) {
        if (holds_objects(item))
            continue;
        cli_printf("%*s", indent, "");
        size_t width = put_text(item->string, strlen(item->string), true);
        cli_printf("%*s", (int)(widest - width) + 2, "");
        if (is_upper_bound(object, item))
            cli_printf("at most ");
        show_value(item, indent + (int)widest + 2);
        if (cJSON_IsNumber(item) && strstr(item->string, "bytes") && item->valuedouble >= 1000)
            cli_printf(" (%s)", cli_format_size(item->valuedouble).text);
        cli_printf("\n");
    }
}

static void show_object(const cJSON *object, int indent)
{
    show_scalars(object, indent);
    for (const cJSON *item = object->child; item; item = item->next) {
        if (!holds_objects(item))
            continue;
        cli_printf("%s%*s", indent == 0 && cJSON_GetArraySize(object) > 1 ? "\n" : "", indent, "");
        put_text(item->string, strlen(item->string), true);
        cli_printf(":\n");
        if (cJSON_IsObject(item)) {
            show_object(item, indent + INDENT);
        } else if (fits_a_table(item)) {
            cli_show_table(item, indent + INDENT);
        } else {
            for (const cJSON *entry = item->child; entry; entry = entry->next) {
                show_object(entry, indent + INDENT);
                cli_printf("%s", entry->next ? "\n" : "");
            }
        }
    }
}

void cli_show_fields(const cJSON *object)
{
    show_object(object, 0);
}

void cli_show_count(const char *before, const cJSON *report, const char *name, const char *noun)
{
    uint64_t count = cli_json_count(report, name);
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    cli_printf("%s", before);
    for (int i = 0; i < size; i++)
        cli_printf("%s%c", i > 0 && (size - i) % 3 == 0 ? "," : "", digits[i]);
    cli_printf(" %s%s", noun, count == 1 ? "" : "s");
}

int cli_show(const cli_args *args, const char *report, void (*show)(const cJSON *report))
{
    if (args->json) {
        cli_printf("%s\n", report);
        return CLI_DONE;
    }
    cJSON *root = cli_json_parse(report);
    if (!root)
        return cli_out_of_memory();
    show(root);
    cJSON_Delete(root);
    return CLI_DONE;
}

int cli_report(const cli_args *args, needle_status status, char *report, const needle_error *err)
{
    int exit_status = status == NEEDLE_OK ? cli_show(args, report, cli_show_fields) : cli_fail(err);
    needle_free(report);
    return exit_status;
}

int cli_show_pass(const cli_args *args, char *report, void (*show)(const cJSON *))
{
    cJSON *parsed = cli_json_parse(report);
    int status = parsed ? cli_show(args, report, show) : cli_out_of_memory();
    if (status == CLI_DONE && !cJSON_IsTrue(cli_json_member(parsed, "ok")))
        status = CLI_ERROR;
    cJSON_Delete(parsed);
    needle_free(report);
    return status;
}
