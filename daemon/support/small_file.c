#include "support/small_file.h"

#include <stdio.h>

#include "support/fail.h"

enum { SMALL_FILE_BYTES = 4 << 20 };

bool small_file_read(const char *path, needle__buf *out, needle_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(err, "cannot read %s: %m", path);
    char chunk[4096];
    size_t size;
    do {
        size = fread(chunk, 1, sizeof chunk, file);
    } while (needle__buf_append(out, chunk, size) && size == sizeof chunk && out->size <= SMALL_FILE_BYTES);
    bool ok = !ferror(file) && !out->failed;
    if (!ok)
        fail(err, "cannot read %s: %m", path);
    else if (out->size > SMALL_FILE_BYTES)
        ok = fail(err, "%s is larger than %d MiB", path, SMALL_FILE_BYTES >> 20);
    fclose(file);
    return ok;
}
