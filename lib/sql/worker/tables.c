#include "sql/worker/tables.h"

#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

#include "base/memory.h"
#include "sql/worker/lanes.h"

static struct {
    pthread_mutex_t lock; /* a function such as json_serialize_plan() may bind on any thread */
    needle__arena arena;
    needle__duck_table **items;
    size_t count, capacity;
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct {
    atomic_bool standing_in;
    atomic_size_t stand_ins;
    atomic_size_t bound; /* since the statement was prepared, if it has been */
    size_t prepared;
    const needle__duck_pruning *prunings;
    size_t pruning_count;
    const needle__duck_rows *join_key_rows;
} references;

static bool is_taken(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(names[i], name) == 0)
            return true;
    }
    return name[0] == '\0' || strcasecmp(name, NEEDLE__DUCK_DUMMY) == 0;
}

static bool name_columns(needle__duck_table *table)
{
    const needle__field *schema = &table->schema;
    const char **names = (const char **)needle__arena_alloc(&known.arena, schema->child_count, sizeof *names);
    needle__buf name = {0};
    table->column_names = names;
    for (size_t i = 0; names && i < schema->child_count; i++) {
        names[i] = schema->children[i].name;
        for (size_t suffix = 1; names[i] && !name.failed && is_taken(names, i, names[i]); suffix++) {
            name.size = 0;
            needle__buf_printf(&name, "%s_%zu", schema->children[i].name, suffix);
            names[i] = needle__arena_text(&known.arena, needle__buf_string(&name));
        }
        if (!names[i] || name.failed)
            names = NULL;
    }
    needle__buf_release(&name);
    return names != NULL;
}

static const needle__duck_table *add_table(needle__wire_name_kind kind, const char *name, needle__bytes reply)
{
    needle__duck_table *table = needle__arena_alloc(&known.arena, 1, sizeof *table);
    if (!table || !NEEDLE__GROW(known.items, known.capacity, known.count + 1))
        needle__lane_fail_for_memory();
    *table = (needle__duck_table){known.count, needle__arena_text(&known.arena, name), .kind = kind};
    needle__bytes_copy(&reply, &table->facts, sizeof table->facts);
    if (!table->name || needle__field_decode(&known.arena, &reply, &table->schema, NULL) != NEEDLE_OK ||
        !name_columns(table))
        needle__lane_fail_for_memory();
    known.items[known.count++] = table;
    return table;
}

static const needle__duck_table *ask_library(needle__wire_name_kind kind, const char *name)
{
    needle__buf *out = needle__lane_out();
    needle__message reply = {0};
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_DESCRIBE);
    needle__buf_varint(out, kind);
    needle__buf_sized(out, name, strlen(name));
    needle__wire_end(out, start);
    needle__lane_call(&reply);
    const needle__duck_table *table = reply.rest.left > 0 ? add_table(kind, name, reply.rest) : NULL;
    needle__buf_release(&reply.body);
    return table;
}

const needle__duck_table *needle__duck_table_find(needle__wire_name_kind kind, const char *name)
{
    const needle__duck_table *table = NULL;
    pthread_mutex_lock(&known.lock);
    for (size_t i = 0; !table && i < known.count; i++) {
        if (known.items[i]->kind == kind && strcmp(known.items[i]->name, name) == 0)
            table = known.items[i];
    }
    if (!table)
        table = ask_library(kind, name);
    pthread_mutex_unlock(&known.lock);
    return table;
}

const needle__duck_table *needle__duck_table_known(size_t number)
{
    pthread_mutex_lock(&known.lock);
    const needle__duck_table *table = number < known.count ? known.items[number] : NULL;
    pthread_mutex_unlock(&known.lock);
    return table;
}

int64_t needle__duck_next_reference(bool *standing_in)
{
    *standing_in = references.standing_in;
    return (int64_t)(*standing_in ? references.stand_ins++ : references.bound++);
}

size_t needle__duck_tables_stand_in(bool on)
{
    references.standing_in = on;
    return atomic_exchange(&references.stand_ins, 0);
}

void needle__duck_tables_prune(const needle__duck_pruning *items, size_t count)
{
    references.prepared = atomic_exchange(&references.bound, 0);
    references.prunings = items;
    references.pruning_count = count;
}

void needle__duck_tables_prune_join_keys(const needle__duck_rows *rows)
{
    references.join_key_rows = rows;
}

/* DuckDB binds a statement again to execute it, unless it has no parameters and reads no clock. */
needle__duck_rows needle__duck_rows_of(const needle__duck_table *table, int64_t reference)
{
    if (reference == NEEDLE__DUCK_JOIN_KEYS && references.join_key_rows)
        return *references.join_key_rows;
    size_t count = references.bound > 0 ? references.bound : references.prepared;
    if (count != references.pruning_count || reference < 0 || (size_t)reference >= count ||
        references.prunings[reference].table != table)
        return NEEDLE__DUCK_ALL_ROWS;
    return references.prunings[reference].rows;
}

void needle__duck_tables_forget(void)
{
    needle__duck_tables_prune(NULL, 0);
    references.prepared = 0;
    known.count = 0;
    needle__arena_release(&known.arena);
}
