/* The check that lookups make, and every failed allocation on the way from a scope to a token and back. */
#include "unit.h"

#include "auth/scope.h"
#include "base/memory.h"

#define TEXT(literal) ((needle_text){(literal), sizeof(literal) - 1})

/* The keys of a table of integers. */
static needle_status integer_key(const void *context, needle_text text, bool exact, needle__buf *out,
                                 needle_error *err)
{
    char *end;
    long value = strtol(text.data, &end, 10);
    (void)context;
    if (end == text.data || *end || (exact && text.data[0] == '0'))
        return needle__fail(err, NEEDLE_EINVAL, "not an integer");
    needle__buf_append(out, &value, sizeof value);
    return NEEDLE_OK;
}

static needle_text text_or_none(const char *text)
{
    return (needle_text){text, text ? strlen(text) : 0};
}

static void lookups_stay_inside_their_scope(void **state)
{
    static const struct {
        const char *name, *key, *namespace_id, *asked[2];
        bool by_dimension, unverified, admitted;
    } cases[] = {
        {"own key", "7", .asked = {"7"}, .admitted = true},
        {"other spellings asked", "7", .asked = {"007", "+7"}, .admitted = true},
        {"another spelling granted", "007", .asked = {"007"}},
        {"another key", "7", .asked = {"70"}},
        {"another key second", "7", .asked = {"7", "8"}},
        {"no key of this table asked", "7", .asked = {"x"}},
        {"no key of this table granted", "x", .asked = {"x"}},
        {"own key as a dimension", "7", .asked = {"7"}, .by_dimension = true},
        {"a range", "7", .by_dimension = true},
        {"own key unverified", "7", .asked = {"7"}, .unverified = true},
        {"a namespace", .namespace_id = "7", .asked = {"7"}},
        {"a key in a namespace", "7", "7", .asked = {"7"}},
        {"all by dimension", .asked = {"1", "2"}, .by_dimension = true, .admitted = true},
        {"all unverified", .asked = {"1"}, .unverified = true},
    };
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle_error err;
        needle_scope *scope;
        bool all = !cases[i].key && !cases[i].namespace_id;
        needle_scope_spec spec = {.struct_size = sizeof spec,
                                  .flags = NEEDLE_SCOPE_READ | (all ? NEEDLE_SCOPE_ALL : 0),
                                  .key = text_or_none(cases[i].key),
                                  .namespace_id = text_or_none(cases[i].namespace_id)};
        needle_text keys[] = {text_or_none(cases[i].asked[0]), text_or_none(cases[i].asked[1])};
        needle__scope_lookup lookup = {.by_dimension = cases[i].by_dimension,
                                       .unverified = cases[i].unverified,
                                       .keys = keys,
                                       .key_count = (keys[0].data != NULL) + (keys[1].data != NULL),
                                       .canonical = integer_key};
        assert_ok(needle_scope_open(&spec, &scope, &err));
        assert_ok(needle__scope_admit(NULL, &lookup, &err));
        if (needle__scope_admit(scope, &lookup, &err) != (cases[i].admitted ? NEEDLE_OK : NEEDLE_EFORBIDDEN))
            fail_msg("case \"%s\"", cases[i].name);
        needle_scope_close(scope);
    }
}

/* Ends by asking for a key that the scope lacks. */
static needle_status round_trip(needle_error *err)
{
    const char *tables[] = {"t"};
    needle_scope_spec spec = {sizeof spec, NEEDLE_SCOPE_READ, TEXT("7"), .tables = tables, .table_count = 1};
    needle_token_options signing = {sizeof signing, TEXT("secret"), .issuer = "i", .audience = "a"};
    needle_auth_options rules = {sizeof rules, "operator", TEXT("secret"), .issuer = "i", .audience = "a"};
    needle__scope_lookup lookup = {"t", .keys = &TEXT("8"), .key_count = 1, .canonical = integer_key};
    needle_scope *made = NULL, *verified = NULL;
    needle_auth *auth = NULL;
    char *token = NULL;

    needle_status st = needle_scope_open(&spec, &made, err);
    if (st == NEEDLE_OK)
        st = needle_token_mint(made, &signing, &token, err);
    if (st == NEEDLE_OK)
        st = needle_auth_open(&rules, &auth, err);
    if (st == NEEDLE_OK)
        st = needle_auth_verify(auth, text_or_none(token), &verified, err);
    if (st == NEEDLE_OK)
        st = needle__scope_admit(verified, &lookup, err);
    needle_scope_close(verified);
    needle_auth_close(auth);
    needle_free(token);
    needle_scope_close(made);
    return st;
}

static void a_failed_allocation_admits_no_one(void **state)
{
    needle_error err;
    (void)state;
    for (int64_t nth = 1;; nth++) {
        needle__fail_allocation(nth);
        needle_status st = round_trip(&err);
        bool reached = needle__fail_allocation(0) <= 0;
        assert_int_equal(st, reached ? NEEDLE_ENOMEM : NEEDLE_EFORBIDDEN);
        if (!reached) {
            assert_true(nth > 10);
            return;
        }
    }
}

static void a_scope_that_could_not_be_made_allows_nothing(void **state)
{
    needle_auth_options rules = {sizeof rules, "operator", .secret = TEXT("secret")};
    needle_token_options signing = {sizeof signing, .secret = TEXT("secret")};
    needle_scope *scopes[3];
    needle_auth *auth;
    needle_error err;
    char *text;
    (void)state;
    assert_ok(needle_auth_open(&rules, &auth, &err));
    assert_int_equal(needle_auth_verify(auth, TEXT(""), &scopes[0], NULL), NEEDLE_EUNAUTHENTICATED);
    assert_int_equal(needle_auth_verify(auth, TEXT("a.b.c"), &scopes[1], NULL), NEEDLE_EUNAUTHENTICATED);
    assert_int_equal(needle_scope_open(NULL, &scopes[2], NULL), NEEDLE_EINVAL);
    for (size_t i = 0; i < NEEDLE__COUNT(scopes); i++) {
        for (needle_action action = NEEDLE_ACTION_READ; action <= NEEDLE_ACTION_OPERATE; action++)
            assert_int_equal(needle_scope_check(scopes[i], action, "t", NULL), NEEDLE_EFORBIDDEN);
        assert_int_equal(needle_token_mint(scopes[i], &signing, &text, NULL), NEEDLE_EINVAL);
        assert_int_equal(needle_scope_describe(scopes[i], &text, NULL), NEEDLE_EINVAL);
        needle_scope_close(scopes[i]);
    }
    needle_auth_close(auth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookups_stay_inside_their_scope),
        cmocka_unit_test(a_failed_allocation_admits_no_one),
        cmocka_unit_test(a_scope_that_could_not_be_made_allows_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
