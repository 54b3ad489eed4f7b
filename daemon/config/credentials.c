#include "config/credentials.h"

#include <string.h>

#include "support/log.h"

enum { SOUND_SECRET_BYTES = 32 };

bool credentials_are_set(const settings *config)
{
    return config->token || config->jwt_secret || config->jwt_public_key || config->jwt_jwks;
}

bool credentials_are_weak(const settings *config)
{
    return config->jwt_secret && strlen(config->jwt_secret) < SOUND_SECRET_BYTES;
}

static void log_keys(void *context, needle_log_level level, const char *message)
{
    (void)context;
    log_event(level == NEEDLE_LOG_WARNING ? LOG_WARNING : LOG_INFO, "jwt_keys", NULL, "%s", message);
}

bool credentials_load(const settings *config, needle_auth **out, needle_error *err)
{
    if (!credentials_are_set(config))
        return true;
    const char *sources[2];
    needle_auth_options options = {
        .struct_size = sizeof options,
        .operator_token = config->token,
        .secret = {config->jwt_secret, config->jwt_secret ? strlen(config->jwt_secret) : 0},
        .issuer = config->jwt_issuer,
        .audience = config->jwt_audience,
        .leeway_seconds = config->jwt_leeway_secs,
        .key_sources = sources,
        .key_refresh_seconds = config->jwt_refresh_secs,
        .hooks = &(needle_hooks){.struct_size = sizeof(needle_hooks), .log = log_keys},
        .key_claim = config->jwt_key_claim,
        .namespace_claim = config->jwt_namespace_claim,
        .tables_claim = config->jwt_tables_claim,
        .scope_claim = config->jwt_scope_claim,
        .read_scope = config->jwt_read_scope,
        .write_scope = config->jwt_write_scope,
    };
    if (config->jwt_public_key && strstr(config->jwt_public_key, "-----BEGIN"))
        options.public_keys = config->jwt_public_key;
    else if (config->jwt_public_key)
        sources[options.key_source_count++] = config->jwt_public_key;
    if (config->jwt_jwks)
        sources[options.key_source_count++] = config->jwt_jwks;
    if (credentials_are_weak(config))
        log_event(LOG_WARNING, "weak_secret", NULL,
                  "the JWT secret has under %d bytes; whoever holds a token can try to guess it",
                  SOUND_SECRET_BYTES);
    return needle_auth_open(&options, out, err) == NEEDLE_OK;
}
