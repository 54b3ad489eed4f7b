#include "config/settings_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/file.h"
#include "config/index_sections.h"
#include "config/lake_sections.h"
#include "config/role_names.h"
#include "config/topic_sections.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/words.h"

#define AT(field) offsetof(settings, field)
#define VARIABLE_PREFIX "NEEDLED_"

enum { NAME_SIZE = 64, DAY_MS = 86400000, MAX_MB = 1 << 24, MAX_THREADS = 65536, MAX_BYTES = 1 << 30 };
enum { MAX_TENANTS = 1000000 };

static const setting main_table[] = {
    {"index", AT(index.path), SETTING_PATH, .variable = "NEEDLE_INDEX",
     .help = "the index to serve, as the table \"" DEFAULT_TABLE "\""},
    {"lake", AT(lake), SETTING_PATH, .variable = "NEEDLE_LAKE",
     .help = "the managed lake to serve: a folder or a postgres:// URI"},
    {"config", AT(config), SETTING_PATH, SETTING_ONLY_FLAG,
     .help = "a TOML file of these settings, which can also declare indexes, tables and topics"},
    {"full_index", AT(index.full_index), SETTING_FLAG, .help = "read the whole index into memory first"},
    {"cache_mb", AT(index.cache_mb), SETTING_COUNT, 0, "64", 0, MAX_MB,
     .help = "memory for cached rows and blocks, for each index and for the lake"},
    {"mirror_dir", AT(index.mirror_dir), SETTING_PATH, .help = "where remote indexes are mirrored"},
    {"poll_secs", AT(poll_ms), SETTING_SECONDS, 0, "2", 0, DAY_MS,
     .help = "how often to look for a new registry; 0: only on SIGHUP"},
    {"follow_secs", AT(index.following.interval_ms), SETTING_SECONDS, 0, NULL, 1, DAY_MS,
     .help = "how often the role indexer polls an index's source; unset: poll_secs"},
    {"settle_secs", AT(index.following.settle_ms), SETTING_SECONDS, 0, "2", 1, DAY_MS,
     .help = "how long plain files must stay as they are before the indexer publishes them"},
    {"indexer_memory_mb", AT(index.memory_mb), SETTING_COUNT, 0, "1024", 1, MAX_MB,
     .help = "memory for each index that the indexer updates"},
    {"max_lag_secs", AT(index.max_lag_ms), SETTING_SECONDS, 0, "0", 0, DAY_MS,
     .help = "lag of an index beyond which /readyz fails; 0: no limit"},

    {"store", AT(store), SETTING_PATH, .help = "make the lake if it is missing, with its data here"},
    {"roles", AT(roles), SETTING_LIST, 0, NULL,
     .help = "what this daemon does: \"" ROLE_API "\", \"" ROLE_INDEXER
             "\", and work on the lake; unset: all roles"},
    {"max_staleness_secs", AT(max_staleness_ms), SETTING_SECONDS, 0, "0", 0, DAY_MS,
     .help = "how long a lookup may go by the lake's catalog without asking it again"},
    {"upkeep_secs", AT(upkeep_ms), SETTING_SECONDS, 0, "60", 1, DAY_MS,
     .help = "how often compactor, views and gc run while nothing is committed"},
    {"compact_memory_mb", AT(compact_memory_mb), SETTING_COUNT, 0, "1024", 1, MAX_MB,
     .help = "memory for the compactor"},
    {"views_memory_mb", AT(views_memory_mb), SETTING_COUNT, 0, "1024", 1, MAX_MB,
     .help = "memory for the role views"},
    {"gc_grace_secs", AT(gc_grace_secs), SETTING_COUNT, 0, "900", 0, UINT32_MAX,
     .help = "how long gc keeps a removed part, for queries in flight"},
    {"gc_upload_secs", AT(gc_upload_secs), SETTING_COUNT, 0, "3600", 1, UINT32_MAX,
     .help = "silence after which gc gives a writer's uploads up"},
    {"gc_cursor_secs", AT(gc_cursor_secs), SETTING_COUNT, 0, "604800", 1, UINT32_MAX,
     .help = "stall after which gc drops a change feed cursor"},

    {"bind", AT(bind), SETTING_TEXT, 0, "127.0.0.1:7780", .variable = "NEEDLE_BIND",
     .help = "HOST:PORT to listen on; beyond loopback it needs TLS and a token"},
    {"metrics_listen", AT(metrics_listen), SETTING_TEXT,
     .help = "a HOST:PORT of their own for /metrics, /health and /readyz"},
    {"tls_cert", AT(tls_cert), SETTING_PATH, .help = "the server's certificate chain, a PEM file"},
    {"tls_key", AT(tls_key), SETTING_PATH, .help = "its private key, a PEM file"},
    {"insecure", AT(insecure), SETTING_FLAG, .help = "listen beyond loopback without TLS or without a token"},
    {"allowed_hosts", AT(allowed_hosts), SETTING_LIST,
     .help = "host names that requests may use besides loopback's, or *; with a token, unset means any"},
    {"cors_origins", AT(cors_origins), SETTING_LIST, .help = "web origins whose pages may call, or *"},
    {"access_log", AT(access_log), SETTING_FLAG, 0, "true", .help = "log requests that succeed too"},

    {"token", AT(token), SETTING_TEXT, .help = "the operator's bearer token"},
    {"jwt_secret", AT(jwt_secret), SETTING_TEXT, SETTING_NO_FLAG,
     .help = "accept HS256 tokens signed with this"},
    {"jwt_public_key", AT(jwt_public_key), SETTING_PATH,
     .help = "accept RS256 and ES256 tokens: a PEM file of public keys or certificates"},
    {"jwt_jwks", AT(jwt_jwks), SETTING_PATH,
     .help = "accept tokens signed with the keys of this JWKS file or URL"},
    {"jwt_refresh_secs", AT(jwt_refresh_secs), SETTING_COUNT, 0, "300", 1, 86400,
     .help = "how often to read that URL"},
    {"jwt_key_claim", AT(jwt_key_claim), SETTING_TEXT, .help = "the claim that holds the key, such as sub"},
    {"jwt_namespace_claim", AT(jwt_namespace_claim), SETTING_TEXT,
     .help = "the claim that holds the namespace, such as org_id"},
    {"jwt_tables_claim", AT(jwt_tables_claim), SETTING_TEXT, .help = "the claim that lists the tables"},
    {"jwt_scope_claim", AT(jwt_scope_claim), SETTING_TEXT,
     .help = "the claim that holds the scope, such as scp"},
    {"jwt_read_scope", AT(jwt_read_scope), SETTING_TEXT, 0, "read",
     .help = "the word of the scope that allows reading"},
    {"jwt_write_scope", AT(jwt_write_scope), SETTING_TEXT, 0, "write",
     .help = "the word that allows writing"},
    {"jwt_issuer", AT(jwt_issuer), SETTING_TEXT, .help = "the `iss` that tokens must have"},
    {"jwt_audience", AT(jwt_audience), SETTING_TEXT, .help = "the `aud` that tokens must have"},
    {"jwt_leeway_secs", AT(jwt_leeway_secs), SETTING_COUNT, 0, "0", 0, 3600, .help = "clock skew to allow"},

    {"sql_engine", AT(sql_engine), SETTING_TEXT, 0, "duckdb", .help = "the only engine is duckdb"},
    {"sql_workers", AT(sql_workers), SETTING_COUNT, 0, "8", 1, MAX_THREADS,
     .help = "SQL queries that run at once, beside the lookups"},
    {"sql_memory_mb", AT(sql_memory_mb), SETTING_COUNT, 0, "512", 1, MAX_MB,
     .help = "memory for the engine of each query"},
    {"sql_result_mb", AT(sql_result_mb), SETTING_COUNT, 0, "64", 1, MAX_MB,
     .help = "size of a query's result, as Arrow buffers"},

    {"workers", AT(workers), SETTING_COUNT, 0, "16", 1, MAX_THREADS, .help = "lookups that run at once"},
    {"threads", AT(threads), SETTING_COUNT, 0, "0", 0, MAX_THREADS,
     .help = "threads that decode one lookup; 0: the idle cores"},
    {"max_queue", AT(max_queue), SETTING_COUNT, 0, "512", 0, MAX_THREADS,
     .help = "requests that may wait for a worker"},
    {"max_connections", AT(max_connections), SETTING_COUNT, 0, "1024", 1, MAX_THREADS,
     .help = "open connections"},
    {"max_limit", AT(max_limit), SETTING_COUNT, 0, "100000", 1, INT64_MAX,
     .help = "rows in a reply; beyond it the reply says `truncated`"},
    {"max_keys", AT(max_keys), SETTING_COUNT, 0, "10000", 1, MAX_BYTES, .help = "keys in a request"},
    {"max_body_bytes", AT(max_body_bytes), SETTING_COUNT, 0, "1048576", 1, MAX_BYTES,
     .help = "size of a request's body"},
    {"max_ingest_bytes", AT(max_ingest_bytes), SETTING_COUNT, 0, "16777216", 1, MAX_BYTES,
     .help = "size of the body of /api/ingest"},
    {"ingest_memory_mb", AT(ingest_memory_mb), SETTING_COUNT, 0, "512", 1, MAX_MB,
     .help = "memory for all such bodies"},
    {"max_header_bytes", AT(max_header_bytes), SETTING_COUNT, 0, "32768", 1024, 1 << 20,
     .help = "size of a request's URL and headers"},
    {"reply_memory_mb", AT(reply_memory_mb), SETTING_COUNT, 0, "1024", 1, MAX_MB,
     .help = "memory for all replies being built or sent"},
    {"queue_timeout_secs", AT(queue_timeout_ms), SETTING_SECONDS, 0, "2", 1, DAY_MS,
     .help = "longest wait for a worker"},
    {"query_timeout_secs", AT(query_timeout_ms), SETTING_SECONDS, 0, "30", 1, DAY_MS,
     .help = "longest lookup, SQL query or /api/ingest"},
    {"client_timeout_secs", AT(client_timeout_ms), SETTING_SECONDS, 0, "10", 1, DAY_MS,
     .help = "time for a client to send a request, or to read a small reply"},
    {"idle_timeout_secs", AT(idle_timeout_ms), SETTING_SECONDS, 0, "75", 1, DAY_MS,
     .help = "time that a connection may rest between requests"},
    {"drain_secs", AT(drain_ms), SETTING_SECONDS, 0, "25", 0, DAY_MS,
     .help = "time for requests to finish after SIGTERM"},

    {"tenant_workers", AT(tenant_workers), SETTING_COUNT, 0, "0", 0, MAX_THREADS,
     .help = "lookups and ingests that one tenant runs at once; 0: half of the workers"},
    {"tenant_sql_workers", AT(tenant_sql_workers), SETTING_COUNT, 0, "0", 0, MAX_THREADS,
     .help = "SQL queries that one tenant runs at once; 0: half of the SQL workers"},
    {"tenant_connections", AT(tenant_connections), SETTING_COUNT, 0, "0", 0, MAX_THREADS,
     .help = "connections of one tenant; 0: half of all"},
    {"tenant_lookups_per_sec", AT(tenant_lookups_per_sec), SETTING_COUNT, 0, "0", 0, INT64_MAX,
     .help = "keys that one tenant looks up in a second; 0: no limit"},
    {"tenant_ingest_bytes_per_sec", AT(tenant_ingest_bytes_per_sec), SETTING_COUNT, 0, "0", 0, INT64_MAX,
     .help = "bytes that one tenant sends to /api/ingest in a second; 0: no limit"},
    {"max_tenants", AT(max_tenants), SETTING_COUNT, 0, "10000", 1, MAX_TENANTS,
     .help = "tenants whose usage is kept; the one that has been idle longest makes room"},

    {"check", AT(check), SETTING_FLAG, SETTING_ONLY_FLAG,
     .help = "check the settings, keys and indexes, and exit without listening"},
    {"version", AT(version), SETTING_FLAG, SETTING_ONLY_FLAG, .help = "print the version"},
    {"help", AT(help), SETTING_FLAG, SETTING_ONLY_FLAG, .help = "print this text"},
    {0},
};

/* The tables of the configuration file. They are read once every top-level setting is known. */
static const config_section sections[] = {{"indexes", index_sections_read},
                                          {"tables", lake_sections_read_tables},
                                          {"namespaces", lake_sections_read_namespaces},
                                          {"topics", topic_sections_read},
                                          {0}};

static const char *variable_of(const setting *spec, char name[NAME_SIZE])
{
    if (spec->variable)
        return spec->variable;
    snprintf(name, NAME_SIZE, VARIABLE_PREFIX "%s", spec->name);
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return name;
}

static bool apply_defaults(settings *all, needle_error *err)
{
    for (const setting *spec = main_table; spec->name; spec++) {
        if (spec->initial && !setting_assign(spec, all, spec->initial, err))
            return false;
    }
    return true;
}

/* An empty variable counts as unset, except for a credential: there it would turn the checks off. */
static bool apply_environment(settings *all, bool source_named, needle_error *err)
{
    for (const setting *spec = main_table; spec->name; spec++) {
        char scratch[NAME_SIZE];
        const char *variable = variable_of(spec, scratch), *text = getenv(variable);
        bool credential = spec->offset == AT(token) || spec->offset == AT(jwt_secret) ||
                          spec->offset == AT(jwt_public_key) || spec->offset == AT(jwt_jwks) ||
                          spec->offset == AT(jwt_key_claim) || spec->offset == AT(jwt_namespace_claim) ||
                          spec->offset == AT(jwt_tables_claim);
        if (!text || (!*text && !credential) || spec->traits & SETTING_ONLY_FLAG)
            continue;
        /* The command-line tool reads these too, so they may be set for another purpose. */
        if ((spec->offset == AT(index.path) || spec->offset == AT(lake)) && source_named)
            continue;
        if (!setting_assign(spec, all, text, err))
            return fail_within(err, "%s", variable);
    }
    return true;
}

static bool apply_flags(settings *all, int argc, char **argv, needle_error *err)
{
    for (int i = 1; i < argc; i++) {
        const char *word = strcmp(argv[i], "-h") == 0 ? "--help" : argv[i];
        if (strncmp(word, "--", 2) != 0)
            return fail(err, "unexpected argument \"%s\"", word);
        int size = (int)strcspn(word, "=");
        const setting *spec = setting_find(main_table, (needle_text){word + 2, (size_t)size - 2});
        if (!spec || spec->traits & SETTING_NO_FLAG)
            return fail(err, "unknown option %.*s", size, word);

        const char *text = "true";
        if (word[size])
            text = word + size + 1;
        else if (spec->kind != SETTING_FLAG && (i + 1 == argc || strncmp(argv[i + 1], "--", 2) == 0))
            return fail(err, "%s needs a value", word);
        else if (spec->kind != SETTING_FLAG)
            text = argv[++i];
        if (!setting_assign(spec, all, text, err))
            return fail_within(err, "%.*s", size, word);
    }
    return true;
}

static bool add_default_index(settings *all, needle_error *err)
{
    if (!all->index.path)
        return all->index_count > 0 || all->lake ||
               fail(err, "nothing to serve: give --index ROOT, --lake L or --config FILE");
    for (size_t i = 0; i < all->index_count; i++) {
        if (strcmp(all->indexes[i].name, DEFAULT_TABLE) == 0)
            return fail(err, "`index` and [indexes." DEFAULT_TABLE "] name the same table; keep one");
    }
    index_settings *index = index_sections_add(all, DEFAULT_TABLE, err);
    if (!index)
        return false;
    index->path = all->index.path;
    all->index.path = NULL;
    return true;
}

static bool check_lake(settings *all, needle_error *err)
{
    bool works = false;
    needle_text item;
    for (const char *cursor = all->roles; next_item(&cursor, ',', &item);)
        works = works || !(text_is(item, ROLE_API) || text_is(item, ROLE_INDEXER));
    if (!role_names_check(all, err))
        return false;
    return all->lake || !(works || all->store || all->declarations || all->topics) ||
           fail(err, "background roles, `store`, tables, namespaces and topics need a lake: set `lake`");
}

settings_outcome settings_load(int argc, char **argv, settings *out, needle_error *err)
{
    *out = (settings){0};
    /* The flags are read twice: first to find the file, and last to outrank it. */
    if (!apply_defaults(out, err) || !apply_flags(out, argc, argv, err))
        return SETTINGS_WRONG_USAGE;
    if (out->help || out->version)
        return SETTINGS_OK;

    config_file file = {0};
    bool by_flag = out->lake || out->index.path;
    bool ok = !out->config || (config_open(out->config, &file, err) &&
                               config_apply(&file, file.root, main_table, sections, out, err));
    ok = ok &&
         apply_environment(out, by_flag || config_has(&file, "indexes") || config_has(&file, "lake"), err) &&
         apply_flags(out, argc, argv, err) && config_read_sections(&file, sections, out, err);
    config_close(&file);
    if (!ok)
        return SETTINGS_INVALID;
    if (!out->tls_cert != !out->tls_key) {
        fail(err, "--tls-cert and --tls-key go together");
        return SETTINGS_WRONG_USAGE;
    }
    if (strcmp(out->sql_engine, "duckdb") != 0) {
        fail(err, "sql_engine must be duckdb, not \"%.100s\": see \"Upgrading\" in CHANGELOG.md",
             out->sql_engine);
        return SETTINGS_WRONG_USAGE;
    }
    return check_lake(out, err) && add_default_index(out, err) ? SETTINGS_OK : SETTINGS_WRONG_USAGE;
}

void settings_release(settings *all)
{
    index_sections_release(all);
    json_decref(all->declarations);
    topic_sections_release(all);
    setting_release_all(main_table, all);
}

static void print_setting(FILE *out, const setting *spec)
{
    static const char *const values[] = {
        [SETTING_TEXT] = " TEXT", [SETTING_PATH] = " PATH", [SETTING_LIST] = " A,B",
        [SETTING_FLAG] = "",      [SETTING_COUNT] = " N",   [SETTING_SECONDS] = " SECONDS"};
    char flag[NAME_SIZE] = "(no flag)", scratch[NAME_SIZE];
    if (!(spec->traits & SETTING_NO_FLAG))
        snprintf(flag, sizeof flag, "--%s%s", spec->name, values[spec->kind]);
    for (char *c = flag; (c = strchr(c, '_'));)
        *c = '-';
    if (spec->traits & SETTING_ONLY_FLAG)
        fprintf(out, "  %s\n", flag);
    else
        fprintf(out, "  %-32s %s\n", flag, variable_of(spec, scratch));
    fprintf(out, "      %s", spec->help);
    if (spec->initial)
        fprintf(out, " (default %s)", spec->initial);
    fputc('\n', out);
}

void settings_print_help(FILE *out)
{
    fputs("Serve lookups over HTTP.\n\n"
          "Usage: needled --index ROOT | --lake L | --config FILE [OPTION...]\n\n"
          "Example:\n"
          "  needled --index idx/ &\n"
          "  curl 'http://127.0.0.1:7780/v1/query?key=user_0042'\n\n"
          "Options, with their environment variables. In the file, --max-limit is max_limit.\n",
          out);
    for (const setting *spec = main_table; spec->name; spec++)
        print_setting(out, spec);
}

void settings_warn_of_strays(void)
{
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        char name[NAME_SIZE], scratch[NAME_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const setting *spec = main_table;
        while (spec->name &&
               (spec->traits & SETTING_ONLY_FLAG || strcmp(variable_of(spec, scratch), name) != 0))
            spec++;
        if (!spec->name)
            log_event(LOG_WARNING, "unknown_variable", NULL, "%s is no setting, and has no effect", name);
    }
}
