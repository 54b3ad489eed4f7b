#include "support/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <needle/ingest.h>

#include "support/console.h"

enum { FIRST_READ = 4096 };

static bool is_standard_input(const cli_text_file *file)
{
    return strcmp(file->path, "-") == 0;
}

const char *cli_text_file_name(const cli_text_file *file)
{
    return is_standard_input(file) ? "on standard input" : file->path;
}

static int read_all(const cli_text_file *file, FILE *stream, char **bytes, size_t *size)
{
    const size_t limit = (size_t)file->most_mb << 20;
    for (size_t capacity = FIRST_READ; !feof(stream);
         capacity = capacity < limit ? capacity * 2 : limit + 1) {
        char *more = realloc(*bytes, capacity);
        if (!more)
            return cli_out_of_memory();
        *bytes = more;
        *size += fread(more + *size, 1, capacity - *size, stream);
        if (ferror(stream))
            return cli_failf(NEEDLE_EIO, "cannot read the %s %s: %s", file->what, cli_text_file_name(file),
                             strerror(errno));
        if (*size > limit)
            return cli_failf(NEEDLE_ELIMIT, "the %s %s is over the limit of %d MiB", file->what,
                             cli_text_file_name(file), file->most_mb);
    }
    return CLI_DONE;
}

int cli_text_file_read(const cli_text_file *file, char **text, size_t *size)
{
    FILE *stream = is_standard_input(file) ? stdin : fopen(file->path, "rbe");
    *text = NULL;
    if (!stream)
        return cli_failf(errno == ENOENT ? NEEDLE_ENOTFOUND : NEEDLE_EIO, "cannot open the %s %s: %s",
                         file->what, file->path, strerror(errno));
    char *bytes = NULL;
    size_t count = 0;
    needle_error err;
    int status = read_all(file, stream, &bytes, &count);
    if (stream != stdin)
        fclose(stream);
    if (status == CLI_DONE && needle_text_decode(bytes, count, file->encoding, text, size, &err) != NEEDLE_OK)
        status = cli_failf(err.status, "the %s %s: %s", file->what, cli_text_file_name(file), err.message);
    free(bytes);
    return status;
}
