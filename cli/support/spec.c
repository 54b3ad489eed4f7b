#include "support/spec.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "support/console.h"
#include "support/text_file.h"

enum { LARGEST_SPEC_MB = 4 };

/* cJSON does not say what is wrong with a text, and the library's own parser does. */
static int check_syntax(const char *name, const char *text, size_t size)
{
    json_error_t problem;
    json_t *spec = json_loadb(text, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    int status = CLI_DONE;
    if (!spec)
        status = cli_failf(NEEDLE_EINVAL, "the spec %s is not valid JSON: line %d, column %d: %s", name,
                           problem.line, problem.column, problem.text);
    else if (!json_is_object(spec))
        status = cli_failf(NEEDLE_EINVAL, "the spec %s must be one JSON object", name);
    json_decref(spec);
    return status;
}

static int read_spec(const char *path, cJSON **out)
{
    cli_text_file file = {.path = path, .what = "spec file", .most_mb = LARGEST_SPEC_MB};
    char *text;
    size_t size;
    int status = cli_text_file_read(&file, &text, &size);
    if (status == CLI_DONE)
        status = check_syntax(cli_text_file_name(&file), text, size);
    if (status == CLI_DONE && !(*out = cJSON_Parse(text)))
        status = cli_failf(NEEDLE_ELIMIT, "the spec %s nests too deep", cli_text_file_name(&file));
    needle_free(text);
    return status;
}

cli_spec_builder cli_spec_begin(const cli_args *args)
{
    cli_spec_builder spec = {0};
    if (cli_given(args, "file"))
        spec.status = read_spec(cli_text(args, "file"), &spec.root);
    else if (!(spec.root = cJSON_CreateObject()))
        spec.status = cli_out_of_memory();
    return spec;
}

cJSON *cli_spec_set(cli_spec_builder *spec, const char *member, cJSON *value)
{
    if (spec->status == CLI_DONE) {
        cJSON_DeleteItemFromObjectCaseSensitive(spec->root, member);
        if (cJSON_AddItemToObject(spec->root, member, value))
            return value;
        spec->status = cli_out_of_memory();
    }
    cJSON_Delete(value);
    return NULL;
}

static cJSON *value_of(const cli_args *args, const cli_option *option)
{
    cli_list values = cli_values(args, option->name);
    switch (option->kind) {
    case CLI_FLAG:
        return cJSON_CreateTrue();
    case CLI_NUMBER:
        return cJSON_CreateNumber((double)cli_number(args, option->name, 0));
    case CLI_COMMAS:
    case CLI_REPEATED:
        return cJSON_CreateStringArray(values.items, (int)values.count);
    default:
        return cJSON_CreateString(values.items[0]);
    }
}

void cli_spec_option(cli_spec_builder *spec, const cli_args *args, const char *option, const char *member)
{
    if (!cli_given(args, option))
        return;
    const cli_option *declared = args->command->options;
    while (strcmp(declared->name, option) != 0)
        declared++;
    cli_spec_set(spec, member, value_of(args, declared));
}

void cli_spec_pairs(cli_spec_builder *spec, const cli_args *args, const char *option, const char *member,
                    char separator)
{
    cli_list values = cli_values(args, option);
    cJSON *object = values.count > 0 ? cli_spec_set(spec, member, cJSON_CreateObject()) : NULL;
    for (size_t i = 0; object && spec->status == CLI_DONE && i < values.count; i++) {
        const char *pair = values.items[i], *middle = strchr(pair, separator);
        char *name = middle ? strndup(pair, (size_t)(middle - pair)) : NULL;
        if (!middle)
            spec->status = cli_usage("--%s '%s' lacks its '%c'", option, pair, separator);
        else if (!name || !cJSON_AddStringToObject(object, name, middle + 1))
            spec->status = cli_out_of_memory();
        free(name);
    }
}

char *cli_spec_finish(cli_spec_builder *spec)
{
    char *text = spec->status == CLI_DONE ? cJSON_PrintUnformatted(spec->root) : NULL;
    if (!text && spec->status == CLI_DONE)
        spec->status = cli_out_of_memory();
    cJSON_Delete(spec->root);
    spec->root = NULL;
    return text;
}
