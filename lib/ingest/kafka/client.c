#include "ingest/kafka/client.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/memory.h"

struct needle__rdkafka needle__rdkafka;
static bool loaded;

enum { OLDEST_VERSION = 0x02000000, LONGEST_FILE = 1 << 20 };

typedef struct {
    const char *name;
    const char *value; /* NULL: librdkafka's own */
    bool fixed;        /* exactly-once rests on it */
} preset;

static const preset presets[] = {
    {"enable.auto.commit", "false", true},
    {"enable.auto.offset.store", "false", true},
    {"auto.offset.reset", "error", true},
    {"enable.partition.eof", "true", true},
    {"isolation.level", "read_committed", true},
    {"partition.assignment.strategy", "range", true}, /* eager: each rebalance claims every partition anew */
    {"group.protocol", NULL, true},
    {"client.id", "needle", false},
    {"check.crcs", "true", false},
    {"topic.metadata.refresh.interval.ms", "10000", false}, /* finds new partitions */
    {"session.timeout.ms", "10000", false},
    {"heartbeat.interval.ms", "1000", false},
    {"fetch.wait.max.ms", "100", false},
    {"fetch.max.bytes", "4194304", false},
    {"max.partition.fetch.bytes", "4194304", false},
    {"queued.max.messages.kbytes", "16384", false},
    {"queued.min.messages", "100000", false},
    {"log_level", "4", false},
    /* Older releases lack these two. */
    {"fetch.queue.backoff.ms", "10", false},
    {"enable.metrics.push", "false", false},
};

static void load_library(void)
{
    void *library = dlopen("librdkafka.so.1", RTLD_NOW | RTLD_LOCAL);
    loaded = library != NULL;
#define LOAD(name)     \
    loaded = loaded && \
             (needle__rdkafka.name = (__typeof__(needle__rdkafka.name))dlsym(library, "rd_kafka_" #name));
    NEEDLE__RDKAFKA_FUNCTIONS(LOAD)
    loaded = loaded && needle__rdkafka.version() >= OLDEST_VERSION;
}

static bool is_secret(const char *name)
{
    static const char *const secret_words[] = {"password", "secret", "key", "config", "passphrase"};
    for (size_t i = 0; i < NEEDLE__COUNT(secret_words); i++) {
        if (strstr(name, secret_words[i]))
            return true;
    }
    return false;
}

static needle_status set_property(rd_kafka_conf_t *conf, const char *name, const char *value,
                                  needle_error *err)
{
    /* librdkafka takes a topic's property with this prefix too. */
    const char *bare = strncmp(name, "topic.", 6) == 0 ? name + 6 : name;
    for (const preset *p = presets; p < presets + NEEDLE__COUNT(presets); p++) {
        if (p->fixed && strcmp(p->name, bare) == 0 && !(p->value && strcmp(p->value, value) == 0))
            return needle__fail(err, NEEDLE_EINVAL,
                                "the Kafka property %s cannot be changed: exactly-once ingest rests on it",
                                name);
    }
    char problem[512];
    rd_kafka_conf_res_t result = needle__rdkafka.conf_set(conf, name, value, problem, sizeof problem);
    if (result == RD_KAFKA_CONF_OK)
        return NEEDLE_OK;
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return needle__fail(err, NEEDLE_EINVAL, "librdkafka has no property \"%s\"", name);
    return needle__fail(err, NEEDLE_EINVAL, "the Kafka property %s: %s", name,
                        is_secret(name) ? "librdkafka does not take it, or not this value" : problem);
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    return text;
}

/* Text without a sound name is not quoted: it may be a stray part of a secret. */
static needle_status set_pair(rd_kafka_conf_t *conf, char *pair, bool trim_value, needle_error *err)
{
    char *equals = strchr(pair, '=');
    if (equals)
        *equals = '\0';
    const char *name = trim(pair);
    if (!equals || !*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._")])
        return needle__fail(err, NEEDLE_EINVAL,
                            "a Kafka property must be NAME=VALUE, with NAME in lower case");
    return set_property(conf, name, trim_value ? trim(equals + 1) : equals + 1, err);
}

static needle_status read_text(const char *path, needle__buf *text, needle_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return needle__fail_errno(err, errno, "%s", path);
    needle_status st = NEEDLE_OK;
    if (!needle__buf_reserve(text, LONGEST_FILE + 1))
        st = needle__no_memory(err);
    else if ((text->size = fread(text->data, 1, LONGEST_FILE, file)) < LONGEST_FILE && ferror(file))
        st = needle__fail_errno(err, errno, "%s", path);
    else if (text->size == LONGEST_FILE || memchr(text->data, '\0', text->size))
        st = needle__fail(err, NEEDLE_EINVAL, "%s is not a short text file in UTF-8", path);
    else
        text->data[text->size] = '\0';
    (void)fclose(file);
    return st;
}

static needle_status set_from_file(rd_kafka_conf_t *conf, const char *path, needle_error *err)
{
    needle__buf text = {0};
    needle_status st = read_text(path, &text, err);
    char *rest = st == NEEDLE_OK ? (char *)text.data : NULL;
    if (rest && strncmp(rest, "\xef\xbb\xbf", 3) == 0)
        rest += 3;
    const char *line_end = rest && strchr(rest, '\n') ? "\n" : "\r";
    for (size_t number = 1; rest && st == NEEDLE_OK; number++) {
        char *line = trim(strsep(&rest, line_end));
        if (*line && *line != '#' && *line != '!')
            st = set_pair(conf, line, true, err);
        if (st != NEEDLE_OK)
            needle__error_add_prefix(err, st, "%s, line %zu", path, number);
    }
    needle__buf_release(&text);
    return st;
}

static needle_status set_all(rd_kafka_conf_t *conf, const needle_consumer_options *opts, needle_error *err)
{
    for (const preset *p = presets; p < presets + NEEDLE__COUNT(presets); p++) {
        needle_status st = p->value ? set_property(conf, p->name, p->value, err) : NEEDLE_OK;
        if (st != NEEDLE_OK && p->fixed)
            return st;
    }
    if (opts->flags &
        NEEDLE_CONSUMER_UNTIL_CAUGHT_UP) /* the end shows only after a fetch that waits in vain */
        NEEDLE__TRY(set_property(conf, "fetch.wait.max.ms", "10", err));
    if (opts->token || opts->token_command) {
        NEEDLE__TRY(set_property(conf, "security.protocol", "SASL_SSL", err));
        NEEDLE__TRY(set_property(conf, "sasl.mechanism", "OAUTHBEARER", err));
    }
    if (opts->properties_file)
        NEEDLE__TRY(set_from_file(conf, opts->properties_file, err));
    for (size_t i = 0; i < opts->property_count; i++) {
        char *pair = needle__strdup(opts->properties && opts->properties[i] ? opts->properties[i] : "");
        needle_status st = pair ? set_pair(conf, pair, false, err) : needle__no_memory(err);
        free(pair);
        NEEDLE__TRY(st);
    }
    if (opts->brokers)
        NEEDLE__TRY(set_property(conf, "bootstrap.servers", opts->brokers, err));
    size_t size = 0;
    if (needle__rdkafka.conf_get(conf, "bootstrap.servers", NULL, &size) != RD_KAFKA_CONF_OK || size <= 1)
        return needle__fail(err, NEEDLE_EINVAL, "no Kafka brokers were named");
    return NEEDLE_OK;
}

needle_status needle__kafka_client_configure(const needle_consumer_options *opts, rd_kafka_conf_t **out,
                                             needle_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *out = NULL;
    pthread_once(&once, load_library);
    if (!loaded)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "Kafka ingest needs librdkafka.so.1, release 2.0 or later (Debian: librdkafka1)");
    rd_kafka_conf_t *conf = needle__rdkafka.conf_new();
    needle_status st = set_all(conf, opts, err);
    if (st == NEEDLE_OK)
        *out = conf;
    else
        needle__rdkafka.conf_destroy(conf);
    return st;
}
