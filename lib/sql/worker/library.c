#include "sql/worker/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

enum { OLDEST_MINOR_OF_1 = 5, NEWEST_MAJOR = 2 };

struct needle__duck needle__duck;

static needle_status check_version(void *library, const char *path, long *major, needle_error *err)
{
    const char *(*library_version)(void) = (const char *(*)(void))dlsym(library, "duckdb_library_version");
    if (!library_version)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "%s is not DuckDB's C library, libduckdb.so", path);
    const char *version = library_version();
    char *rest;
    *major = strtol(version + (version[0] == 'v'), &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (*major == NEWEST_MAJOR || (*major == 1 && minor >= OLDEST_MINOR_OF_1))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "%s is DuckDB %s; SQL needs 1.%d, a later 1.x, or %d.x",
                        path, version, OLDEST_MINOR_OF_1, NEWEST_MAJOR);
}

needle_status needle__duck_load(const char *path, long *major, needle_error *err)
{
    const char *missing = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "SQL cannot load DuckDB from %s: %s", path, dlerror());
    NEEDLE__TRY(check_version(library, path, major, err));
#define LOAD(result, name, parameters)                                                  \
    needle__duck.name = (__typeof__(needle__duck.name))dlsym(library, "duckdb_" #name); \
    missing = needle__duck.name ? missing : #name;
    NEEDLE__DUCKDB_FUNCTIONS(LOAD)
    return missing ? needle__fail(err, NEEDLE_EUNSUPPORTED, "%s lacks duckdb_%s", path, missing) : NEEDLE_OK;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* DuckDB's own limit gives the first, and the system's limit any of them. */
static bool tells_of_memory(const char *message)
{
    return starts_with(message, "Out of Memory Error") ||
           starts_with(message, "Invalid Error: std::bad_alloc") || starts_with(message, "std::bad_alloc");
}

needle_status needle__duck_fail(const char *message, needle_error *err)
{
    if (!message)
        return needle__fail(err, NEEDLE_EINVAL, "DuckDB could not run the statement, and gave no reason");
    if (tells_of_memory(message)) /* its advice is about settings */
        return needle__fail(err, NEEDLE_ELIMIT, NEEDLE__DUCK_NO_MEMORY);

    /* What follows a blank line is a picture of the statement, advice, or a stack trace. */
    const char *end = strstr(message, "\n\n");
    if (starts_with(message, "Catalog Error: Table with")) /* it could suggest only its own views */
        end = strchr(message, '\n');
    needle__buf line = {0};
    needle__buf_append(&line, message, end ? (size_t)(end - message) : strlen(message));
    for (size_t i = 0; i < line.size; i++)
        line.data[i] = line.data[i] == '\n' || line.data[i] == '\t' ? ' ' : line.data[i];
    needle__error_set(err, NEEDLE_EINVAL, "%s", needle__buf_string(&line));
    needle__buf_release(&line);
    return NEEDLE_EINVAL;
}
