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

bool needle__claim_has(const json_t *value, const char *text)
{
    bool found = needle__claim_is(value, text);
    for (size_t i = 0; i < json_array_size(value); i++)
        found = found || needle__claim_is(json_array_get(value, i), text);
    return found;
}

/* A name may hold dots itself, as a URL does, so the longest that exists wins. */
static const json_t *find_claim(const json_t *object, const char *name)
{
    const json_t *found = json_object_get(object, name);
    for (size_t size = strlen(name); !found && size-- > 0;) {
        const json_t *inner = name[size] == '.' ? json_object_getn(object, name, size) : NULL;
        if (inner)
            return find_claim(inner, name + size + 1);
    }
    return found;
}

/* A claim, under the name that the settings give it or else under Needle's own. */
typedef struct {
    const char *name;
    const json_t *value; /* NULL if the token lacks it */
} named_claim;

/* Without a claim that the settings name, the scope would be wider than they intend. */
static needle_status take_claim(const json_t *claims, const char *own_name, const char *set_name,
                                named_claim *out, needle_error *err)
{
    out->name = set_name ? set_name : own_name;
    out->value = find_claim(claims, out->name);
    return out->value || !set_name ? NEEDLE_OK : needle__bad_token(err, "the token needs \"%s\"", set_name);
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
    bool named = needle__claim_has(audience, rules->audience);
    return named ? NEEDLE_OK : needle__bad_token(err, "the token's \"aud\" does not name this service");
}

/* RFC 8693, 4.2: words with spaces between. Those of other services grant nothing here. */
static bool has_word(const json_t *claim, const char *wanted)
{
    for (const char *word = json_string_value(claim); word && *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        if (size == strlen(wanted) && strncmp(word, wanted, size) == 0)
            return true;
        word += size;
    }
    return false;
}

static needle_status read_access(const json_t *claims, const needle_auth_options *rules, uint64_t *flags,
                                 needle_error *err)
{
    const char *read = rules->read_scope ? rules->read_scope : "read";
    const char *write = rules->write_scope ? rules->write_scope : "write";
    named_claim scope;
    NEEDLE__TRY(take_claim(claims, "scope", rules->scope_claim, &scope, err));
    bool (*has)(const json_t *, const char *) =
        rules->scope_claim && json_is_array(scope.value) ? needle__claim_has : has_word;
    *flags = has(scope.value, read) * NEEDLE_SCOPE_READ | has(scope.value, write) * NEEDLE_SCOPE_WRITE;
    if (!*flags)
        return needle__bad_token(err, "the token needs \"%s\": \"%s\" or \"%s\"", scope.name, read, write);
    return NEEDLE_OK;
}

static needle_status read_key(named_claim named, char digits[DIGITS_SIZE], needle_text *out,
                              needle_error *err)
{
    const json_t *claim = named.value;
    if (json_is_string(claim)) {
        *out = (needle_text){json_string_value(claim), json_string_length(claim)};
    } else if (json_is_integer(claim)) {
        snprintf(digits, DIGITS_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(claim));
        *out = (needle_text){digits, strlen(digits)};
    } else if (claim) {
        return needle__bad_token(err, "the token's \"%s\" is not a string or an integer", named.name);
    }
    return NEEDLE_OK;
}

static needle_status create_with_tables(named_claim named, needle_scope_spec spec, needle_scope **out,
                                        needle_error *err)
{
    const json_t *claim = named.value;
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
    needle_status st = valid
                           ? needle_scope_open(&spec, out, err)
                           : needle__bad_token(err, "the token's \"%s\" is not a list of names", named.name);
    free(names);
    return st;
}

needle_status needle__claims_read(const json_t *claims, const needle_auth_options *rules, needle_scope **out,
                                  needle_error *err)
{
    NEEDLE__TRY(check_times(claims, rules->leeway_seconds, err));
    NEEDLE__TRY(check_parties(claims, rules, err));

    char key_digits[DIGITS_SIZE], namespace_digits[DIGITS_SIZE];
    needle_scope_spec spec = {.struct_size = sizeof spec};
    named_claim key, namespace_id, tables;
    NEEDLE__TRY(read_access(claims, rules, &spec.flags, err));
    NEEDLE__TRY(take_claim(claims, "key", rules->key_claim, &key, err));
    NEEDLE__TRY(take_claim(claims, "namespace", rules->namespace_claim, &namespace_id, err));
    NEEDLE__TRY(take_claim(claims, "tables", rules->tables_claim, &tables, err));
    NEEDLE__TRY(read_key(key, key_digits, &spec.key, err));
    NEEDLE__TRY(read_key(namespace_id, namespace_digits, &spec.namespace_id, err));
    /* Beside a key or a namespace, "all" adds nothing: the narrower claim holds. */
    if (!spec.key.data && !spec.namespace_id.data) {
        if (!json_is_true(json_object_get(claims, "all")))
            return needle__bad_token(err, "the token needs \"key\", \"namespace\" or \"all\": true");
        spec.flags |= NEEDLE_SCOPE_ALL;
    }
    return tables.value ? create_with_tables(tables, spec, out, err) : needle_scope_open(&spec, out, err);
}
