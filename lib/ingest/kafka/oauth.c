#include "ingest/kafka/oauth.h"

#include <stdio.h>

#include "base/command.h"
#include "base/digest.h"
#include "base/env.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "base/system.h"

enum { ASSUMED_LIFE_MS = 600000, MOST_EXTENSION_WORDS = 32 };

static int64_t milliseconds(const json_t *seconds)
{
    return (int64_t)(NEEDLE__MAX(NEEDLE__MIN(json_number_value(seconds), 1e12), 0) * 1000);
}

/* The `exp` of a token that is a JWT, or else 0. It is the broker that verifies the token. */
static int64_t expiry_inside(const char *token)
{
    const char *payload = strchr(token, '.');
    needle__buf text = {0};
    json_t *claims = NULL;
    if (payload && needle__buf_unbase64(&text, payload + 1, strcspn(payload + 1, "."), NEEDLE__BASE64_URL))
        claims = json_loadb((const char *)text.data, text.size, 0, NULL);
    int64_t expires_ms = milliseconds(json_object_get(claims, "exp"));
    json_decref(claims);
    needle__buf_release(&text);
    return expires_ms;
}

/* The text is a token alone, or an OAuth 2 reply (RFC 6749, 5.1). */
static needle_status read_output(const char *text, needle_kafka_token *out, needle_error *err)
{
    json_t *reply;
    NEEDLE__TRY(needle__json_load(text, strlen(text), 0, &reply, NULL, err));
    const json_t *life = json_object_get(reply, "expires_in");
    const char *token =
        json_is_object(reply) ? json_string_value(json_object_get(reply, "access_token")) : text;
    out->expires_ms = json_is_number(life) ? needle__wall_ms() + milliseconds(life) : 0;
    needle_status st = needle__setting_copy(out->token, sizeof out->token, token, "the token", err);
    if (st == NEEDLE_OK)
        st = needle__setting_copy(out->extensions, sizeof out->extensions,
                                  json_string_value(json_object_get(reply, "extensions")), "\"extensions\"",
                                  err);
    json_decref(reply);
    return st;
}

static needle_status fetch(const needle__kafka_token_source *source, needle_kafka_token *out,
                           const needle__control *control, needle_error *err)
{
    if (source->callback) {
        int code = source->callback(source->context, out);
        out->token[sizeof out->token - 1] = out->extensions[sizeof out->extensions - 1] = '\0';
        return code == 0 ? NEEDLE_OK : needle__fail(err, NEEDLE_ESTOREACCESS, "it failed");
    }
    needle__buf text = {0};
    const char *const arguments[] = {"/bin/sh", "-c", source->command, NULL};
    needle_status st = needle__command_run(arguments, &text, control, err);
    if (st == NEEDLE_OK)
        st = read_output(needle__buf_string(&text), out, err);
    needle__buf_release(&text);
    return st;
}

static needle_status hand_over(needle_kafka_token *token, rd_kafka_t *client, needle_error *err)
{
    if (!token->token[0])
        return needle__fail(err, NEEDLE_ESTOREACCESS, "it gave no token");
    if (strpbrk(token->token, " \t\r\n\x01"))
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "it gave several words or lines, and not a token alone");
    int64_t now = needle__wall_ms(),
            expires_ms = token->expires_ms ? token->expires_ms : expiry_inside(token->token);
    if (expires_ms && expires_ms <= now)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its token has expired already");

    const char *words[MOST_EXTENSION_WORDS];
    size_t count = 0;
    for (char *rest = token->extensions[0] ? token->extensions : NULL; rest; count += 2) {
        char *value = strsep(&rest, ","), *name = strsep(&value, "=");
        if (!value || count == MOST_EXTENSION_WORDS)
            return needle__fail(err, NEEDLE_ESTOREACCESS,
                                "its extensions are not up to %d pairs NAME=VALUE, with commas",
                                MOST_EXTENSION_WORDS / 2);
        words[count] = name;
        words[count + 1] = value;
    }
    char problem[256];
    if (needle__rdkafka.oauthbearer_set_token(client, token->token,
                                              expires_ms ? expires_ms : now + ASSUMED_LIFE_MS, "needle",
                                              words, count, problem, sizeof problem))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "librdkafka refuses its token: %s", problem);
    return NEEDLE_OK;
}

needle_status needle__kafka_token_renew(const needle__kafka_token_source *source, rd_kafka_t *client,
                                        const needle__control *control, needle_error *err)
{
    needle_kafka_token *token = needle__calloc(1, sizeof *token);
    if (!token)
        return needle__no_memory(err);
    token->struct_size = sizeof *token;
    needle_status st = fetch(source, token, control, err);
    if (st == NEEDLE_OK)
        st = hand_over(token, client, err);
    explicit_bzero(token, sizeof *token);
    free(token);
    if (st == NEEDLE_OK)
        return st;
    return needle__error_prefix(err, st, "the %s for Kafka's token",
                                source->callback ? "callback" : "command");
}
