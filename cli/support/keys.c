/* A keys file is UTF-8, unless a byte order mark or --encoding says otherwise. Lines end in LF, CRLF or CR,
 * and blank ones are skipped. The rest of a line is the key exactly, since blanks and quotes can be part of
 * one. */
#include "support/keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "support/console.h"
#include "support/text_file.h"

enum { MAX_FILE_MB = 256 };

#define UTF8_MARK "\xef\xbb\xbf"

static bool starts_with(needle_text text, const char *prefix, size_t size)
{
    return text.size >= size && memcmp(text.data, prefix, size) == 0;
}

static needle_text take_line(needle_text *rest)
{
    needle_text line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    size_t used = line.size + (line.size < rest->size);
    used += used < rest->size && line.data[line.size] == '\r' && line.data[used] == '\n';
    *rest = (needle_text){rest->data + used, rest->size - used};
    /* Files that were joined have a mark at the start of each. */
    while (starts_with(line, UTF8_MARK, 3))
        line = (needle_text){line.data + 3, line.size - 3};
    return line;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_blank_line(needle_text line)
{
    while (line.size > 0 && is_blank(line.data[line.size - 1]))
        line.size--;
    return line.size == 0;
}

static bool looks_padded_or_quoted(needle_text key)
{
    char first = key.data[0], last = key.data[key.size - 1];
    return is_blank(first) || is_blank(last) || (key.size > 1 && first == '"' && last == '"');
}

static int check_line(needle_text line, size_t number, const char *name)
{
    /* Wide text without a mark has a NUL beside each line end. A NUL inside a key is allowed. */
    if (!needle__utf8_valid(line.data, line.size) || line.data[0] == '\0' || line.data[line.size - 1] == '\0')
        return cli_failf(
            NEEDLE_EINVAL,
            "line %zu of the keys file %s is not UTF-8 text; save it as UTF-8, or give --encoding", number,
            name);
    return CLI_DONE;
}

static int split_lines(const char *name, bool fields, cli_keys *keys)
{
    size_t count = 0, doubtful_line = 0;
    needle_text rest = {keys->contents, keys->size};
    for (size_t number = 1; rest.size > 0; number++) {
        needle_text line = take_line(&rest);
        if (is_blank_line(line))
            continue;
        int status = check_line(line, number, name);
        if (status != CLI_DONE)
            return status;
        if (!fields && !doubtful_line && looks_padded_or_quoted(line))
            doubtful_line = number;
        count++;
    }
    if (count == 0)
        return cli_failf(NEEDLE_EINVAL, "the keys file %s holds no keys", name);
    if (doubtful_line)
        cli_warn(
            "line %zu of the keys file %s has blanks or quotes around it, which count as part of the key",
            doubtful_line, name);

    if (!(keys->items = calloc(count, sizeof *keys->items)))
        return cli_out_of_memory();
    for (rest = (needle_text){keys->contents, keys->size}; keys->count < count;) {
        keys->items[keys->count] = take_line(&rest);
        keys->count += !is_blank_line(keys->items[keys->count]);
    }
    return CLI_DONE;
}

static int read_keys_file(const char *path, const char *encoding, bool fields, cli_keys *keys)
{
    cli_text_file file = {.path = path, .what = "keys file", .encoding = encoding, .most_mb = MAX_FILE_MB};
    int status = cli_text_file_read(&file, &keys->contents, &keys->size);
    return status == CLI_DONE ? split_lines(cli_text_file_name(&file), fields, keys) : status;
}

static int gather(const cli_args *args, cli_list typed, const char *name, bool fields, cli_keys *keys)
{
    const char *path = cli_text(args, "keys-file");
    *keys = (cli_keys){0};
    if (path && typed.count > 0)
        return cli_usage("give %s or --keys-file, not both", name);
    if (path)
        return read_keys_file(path, cli_text(args, "encoding"), fields, keys);
    if (cli_given(args, "encoding"))
        return cli_usage("--encoding is for --keys-file");
    if (typed.count == 0)
        return cli_usage("%s or --keys-file is required", name);
    if (!(keys->items = calloc(typed.count, sizeof *keys->items)))
        return cli_out_of_memory();
    for (; keys->count < typed.count; keys->count++)
        keys->items[keys->count] = (needle_text){typed.items[keys->count], strlen(typed.items[keys->count])};
    return CLI_DONE;
}

int cli_keys_gather(const cli_args *args, cli_list typed, const char *name, cli_keys *keys)
{
    return gather(args, typed, name, false, keys);
}

int cli_keys_gather_fields(const cli_args *args, cli_list typed, const char *name, cli_keys *keys)
{
    return gather(args, typed, name, true, keys);
}

void cli_keys_release(cli_keys *keys)
{
    free(keys->items);
    free(keys->untils);
    needle_free(keys->contents);
}
