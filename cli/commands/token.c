/* needle token: signs a JWT that needled, or any embedder of libneedle, turns back into a scope. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <needle/auth.h>

#include "commands/commands.h"
#include "support/console.h"

enum { KEY_FILE_BYTES = 16384 };

static const cli_option options[] = {
    {"key", CLI_TEXT, "K", "Reach only this key", .may_be_empty = true},
    {"namespace", CLI_TEXT, "N", .help = "Reach only this tenant, and so no attached index"},
    {"all", CLI_FLAG, .help = "Reach every key"},
    {"tables", CLI_COMMAS, "A,B", .help = "Reach only these tables"},
    {"scope", CLI_CHOICE, "read|write|both", .help = "What the holder may do (default read)"},
    {"ttl", CLI_TEXT, "TIME", .help = "How long it lasts: seconds, or such as 15m, 12h or 30d (default 1h)"},
    {"secret", CLI_TEXT, "S", "Sign with HS256; other users can see an option, so prefer the variable",
     .env = "NEEDLED_JWT_SECRET"},
    {"private-key", CLI_TEXT, "F", .help = "Sign with RS256 or ES256 instead: an RSA or P-256 key as PEM"},
    {"issuer", CLI_TEXT, "ISS", "The `iss` claim", .env = "NEEDLED_JWT_ISSUER"},
    {"audience", CLI_TEXT, "AUD", "The `aud` claim", .env = "NEEDLED_JWT_AUDIENCE"},
    {0},
};

static needle_text text_of(const cli_args *args, const char *name)
{
    const char *text = cli_text(args, name);
    return (needle_text){text, text ? strlen(text) : 0};
}

/* 0 if it is no duration. */
static uint64_t parse_duration(const char *text)
{
    static const char units[] = "smhd";
    static const uint64_t seconds[] = {1, 60, 3600, 86400};
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, text[digits]) : units;
    if (digits > 12 || !unit || strlen(text) > digits + 1)
        return 0;
    return strtoull(text, NULL, 10) * seconds[unit - units];
}

static int read_key_file(const char *path, char pem[KEY_FILE_BYTES])
{
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(pem, 1, KEY_FILE_BYTES - 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    pem[size] = '\0';
    if (file)
        fclose(file);
    if (cause)
        return cli_failf(cause == ENOENT ? NEEDLE_ENOTFOUND : NEEDLE_EIO, "%s: %s", path, strerror(cause));
    return CLI_DONE;
}

static int mint(const cli_args *args, const needle_token_options *signing)
{
    cli_list tables = cli_values(args, "tables");
    bool both = cli_is(args, "scope", "both"), write = cli_is(args, "scope", "write");
    needle_scope_spec spec = {
        .struct_size = sizeof spec,
        .flags = (write ? 0 : NEEDLE_SCOPE_READ) | (write || both ? NEEDLE_SCOPE_WRITE : 0) |
                 (cli_given(args, "all") ? NEEDLE_SCOPE_ALL : 0),
        .key = text_of(args, "key"),
        .namespace_id = text_of(args, "namespace"),
        .tables = tables.count ? tables.items : NULL,
        .table_count = tables.count,
    };
    needle_error err;
    needle_scope *scope;
    char *token = NULL;
    needle_status st = needle_scope_open(&spec, &scope, &err);
    if (st == NEEDLE_OK)
        st = needle_token_mint(scope, signing, &token, &err);
    if (st == NEEDLE_OK)
        cli_printf(args->json ? "{\"token\":\"%s\"}\n" : "%s\n", token);
    needle_free(token);
    needle_scope_close(scope);
    return cli_check(st, &err);
}

static int run(const cli_args *args)
{
    const char *ttl = cli_text(args, "ttl"), *key_file = cli_text(args, "private-key");
    char pem[KEY_FILE_BYTES];
    needle_token_options signing = {
        .struct_size = sizeof signing,
        .secret = key_file ? (needle_text){0} : text_of(args, "secret"),
        .private_key = key_file ? pem : NULL,
        .ttl_seconds = ttl ? parse_duration(ttl) : 0,
        .issuer = cli_text(args, "issuer"),
        .audience = cli_text(args, "audience"),
    };
    if (cli_given(args, "all") == (cli_given(args, "key") || cli_given(args, "namespace")))
        return cli_usage("give --key or --namespace, or else --all");
    if (ttl && signing.ttl_seconds == 0)
        return cli_usage("--ttl takes a time such as 90, 15m, 12h or 30d, not '%s'", ttl);
    if (!key_file && !signing.secret.data)
        return cli_usage("set NEEDLED_JWT_SECRET, or give --private-key");
    int status = key_file ? read_key_file(key_file, pem) : CLI_DONE;
    return status == CLI_DONE ? mint(args, &signing) : status;
}

const cli_command cli_token_command = {
    .name = "token",
    .summary = "Make a token for needled that reaches one key, or all",
    .usage = "--key K [OPTION...]\n--namespace N [--key K] [OPTION...]\n--all [OPTION...]",
    .description =
        "Prints a signed JWT. A token for one key reads that key and learns nothing else, so it can "
        "go to a browser or an agent. A token cannot be withdrawn, except by changing the secret: "
        "keep its life short.",
    .example = "NEEDLED_JWT_SECRET=$(cat secret) needle token --key user_0042 --ttl 15m\n"
               "needle token --all --tables listens --private-key signer.pem",
    .options = options,
    .run = run,
};
