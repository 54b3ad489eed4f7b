/* A claim of the wrong type makes the whole token invalid, because skipping the claim could only widen the
 * scope. */
#include "auth/claims.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"

enum { DIGITS_SIZE = 24 };

bool needle__claim_is(const json_t *value, const char *text)
{
    return json_is_string(value) && json_string_length(value) == strlen(text) &&
           strcmp(json_string_value(value), text) == 0;
}

static needle_status check_times(const json_t *claims, uint64_t leeway_seconds, needle_error *err)
{
    const json_t *expiry = json_object_get(claims, "exp"), *start = json_object_get(claims, "nbf");
    double now = (double)needle__wall_ms() / 1000, leeway = (double)leeway_seconds;
    if (!json_is_number(expiry))
        return needle__bad_token(err, "the token needs \"exp\", a number");
    if (now - leeway >= json_number_value(expiry))
        return needle__bad_token(err, "the token has expired");
    if (start && !json_is_number(start))
        return needle__bad_token(err, "the token's \"nbf\" is not a number");
    if (start && now + leeway < json_number_value(start))
        return needle__bad_token(err, "the token is not valid yet");
    return NEEDLE_OK;
}

/* RFC 7519, 4.1.3: a token with an audience is for those named there alone. */
static needle_status check_parties(const json_t *claims, const needle_auth_options *rules, needle_error *err)
{
    if (rules->issuer && !needle__claim_is(json_object_get(claims, "iss"), rules->issuer))
        return needle__bad_token(err, "the token's \"iss\" is not the expected issuer");
    const json_t *audience = json_object_get(claims, "aud");
    if (!rules->audience)
        return audience ? needle__bad_token(err, "the token has \"aud\", and no audience is set up")
                        : NEEDLE_OK;
    bool named = needle__claim_is(audience, rules->audience);
    for (size_t i = 0; i < json_array_size(audience); i++)
        named = named || needle__claim_is(json_array_get(audience, i), rules->audience);
    return named ? NEEDLE_OK : needle__bad_token(err, "the token's \"aud\" does not name this service");
}

/* RFC 8693, 4.2: words with spaces between. Those of other services grant nothing here. */
static uint64_t read_access(const json_t *claim)
{
    uint64_t flags = 0;
    for (const char *word = json_string_value(claim); word && *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        if (size == strlen("read") && strncmp(word, "read", size) == 0)
            flags |= NEEDLE_SCOPE_READ;
        else if (size == strlen("write") && strncmp(word, "write", size) == 0)
            flags |= NEEDLE_SCOPE_WRITE;
        word += size;
    }
    return flags;
}

static needle_status read_key(const json_t *claims, const char *name, char digits[DIGITS_SIZE],
                              needle_text *out, needle_error *err)
{
    const json_t *claim = json_object_get(claims, name);
    if (json_is_string(claim)) {
        *out = (needle_text){json_string_value(claim), json_string_length(claim)};
    } else if (json_is_integer(claim)) {
        snprintf(digits, DIGITS_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(claim));
        *out = (needle_text){digits, strlen(digits)};
    } else if (claim) {
        return needle__bad_token(err, "the token's \"%s\" is not a string or an integer", name);
    }
    return NEEDLE_OK;
}

static needle_status create_with_tables(const json_t *claim, needle_scope_spec spec, needle_scope **out,
                                        needle_error *err)
{
    spec.table_count = json_array_size(claim);
    const char **names = needle__calloc(spec.table_count, sizeof *names);
    if (!names)
        return needle__no_memory(err);
    bool valid = json_is_array(claim);
    for (size_t i = 0; valid && i < spec.table_count; i++) {
        names[i] = json_string_value(json_array_get(claim, i));
        valid = names[i] && needle__claim_is(json_array_get(claim, i), names[i]); /* no NUL inside */
    }
    spec.tables = names;
    needle_status st = valid ? needle_scope_open(&spec, out, err)
                             : needle__bad_token(err, "the token's \"tables\" is not a list of names");
    free(names);
    return st;
}

needle_status needle__claims_read(const json_t *claims, const needle_auth_options *rules, needle_scope **out,
                                  needle_error *err)
{
    NEEDLE__TRY(check_times(claims, rules->leeway_seconds, err));
    NEEDLE__TRY(check_parties(claims, rules, err));

    char key_digits[DIGITS_SIZE], namespace_digits[DIGITS_SIZE];
    needle_scope_spec spec = {.struct_size = sizeof spec,
                              .flags = read_access(json_object_get(claims, "scope"))};
    if (!spec.flags)
        return needle__bad_token(err, "the token needs \"scope\": \"read\" or \"write\"");
    NEEDLE__TRY(read_key(claims, "key", key_digits, &spec.key, err));
    NEEDLE__TRY(read_key(claims, "namespace", namespace_digits, &spec.namespace_id, err));
    /* Beside a key or a namespace, "all" adds nothing: the narrower claim holds. */
    if (!spec.key.data && !spec.namespace_id.data) {
        if (!json_is_true(json_object_get(claims, "all")))
            return needle__bad_token(err, "the token needs \"key\", \"namespace\" or \"all\": true");
        spec.flags |= NEEDLE_SCOPE_ALL;
    }
    const json_t *tables = json_object_get(claims, "tables");
    return tables ? create_with_tables(tables, spec, out, err) : needle_scope_open(&spec, out, err);
}
