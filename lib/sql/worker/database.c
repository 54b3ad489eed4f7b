#include "sql/worker/database.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "sql/wire.h"

enum { NUMBER_TEXT = 24 };

/* When told of fewer threads, DuckDB clears 2 MiB for each GROUP BY, which takes longer than a small query.
 * The setting starts no thread. */
enum { FEWEST_THREADS = 3 };

static duck_database *database;

needle_status needle__duck_execute(duck_connection *connection, const char *sql, needle_error *err)
{
    duck_result result = {0};
    needle_status st = needle__duck.query(connection, sql, &result) == 0
                           ? NEEDLE_OK
                           : needle__duck_fail(needle__duck.result_error(&result), err);
    needle__duck.destroy_result(&result);
    return st;
}

needle_status needle__duck_execute_buffer(duck_connection *connection, needle__buf *sql, needle_error *err)
{
    const char *text = needle__buf_string(sql);
    needle_status st = sql->failed ? needle__no_memory(err) : needle__duck_execute(connection, text, err);
    needle__buf_release(sql);
    return st;
}

static needle_status configure(duck_config *config, long major, needle_error *err)
{
    char threads[NUMBER_TEXT], memory[NUMBER_TEXT];
    (void)snprintf(threads, sizeof threads, "%zu",
                   NEEDLE__MAX(NEEDLE__MIN(needle__core_count(), NEEDLE__WIRE_MOST_LANES), FEWEST_THREADS));
    (void)snprintf(memory, sizeof memory, "%" PRIu64 "B", NEEDLE__SQL_DEFAULT_MEMORY);
    const struct {
        const char *name, *value;
        long since_major;
    } settings[] = {{"autoinstall_known_extensions", "false", 1},
                    {"autoload_known_extensions", "false", 1},
                    {"allow_community_extensions", "false", 1},
                    {"allow_persistent_secrets", "false", 1},
                    {"enable_external_file_cache", "false", 1},
                    {"temp_directory", "", 1},
                    {"enable_external_access", "false", 1},
                    {"memory_limit", memory, 1},
                    {"threads", threads, 1},
                    {"external_threads", threads, 1},
                    {"async_threads", "0", 2},
                    {"error_on_division_by_zero", "false", 2}} /* as in 1.5, and in computed columns */;
    for (size_t i = 0; i < NEEDLE__COUNT(settings); i++) {
        if (major >= settings[i].since_major &&
            needle__duck.set_config(config, settings[i].name, settings[i].value) != 0)
            return needle__fail(err, NEEDLE_EUNSUPPORTED, "it refuses the setting %s", settings[i].name);
    }
    return NEEDLE_OK;
}

needle_status needle__duck_open(const char *path, duck_database **out, needle_error *err)
{
    long major;
    duck_config *config = NULL;
    char *message = NULL;
    NEEDLE__TRY(needle__duck_load(path, &major, err));
    needle_status st =
        needle__duck.create_config(&config) == 0 ? configure(config, major, err) : needle__no_memory(err);
    if (st == NEEDLE_OK && needle__duck.open_ext(NULL, &database, config, &message) != 0)
        st = needle__duck_fail(message, err);
    needle__duck.free(message);
    needle__duck.destroy_config(&config);
    *out = database;
    return st == NEEDLE_OK ? st : needle__error_prefix(err, NEEDLE_EUNSUPPORTED, "%s did not start", path);
}

needle_status needle__duck_connect(duck_connection **out, needle_error *err)
{
    return needle__duck.connect(database, out) == 0 ? NEEDLE_OK : needle__no_memory(err);
}

void needle__duck_work(void)
{
    needle__duck.execute_tasks_state(needle__duck.create_task_state(database));
}

void needle__duck_quote(const char *text, char quote, needle__buf *out)
{
    needle__buf_byte(out, (uint8_t)quote);
    for (; *text; text++) {
        if (*text == quote)
            needle__buf_byte(out, (uint8_t)quote);
        needle__buf_byte(out, (uint8_t)*text);
    }
    needle__buf_byte(out, (uint8_t)quote);
}
