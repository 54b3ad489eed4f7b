#include "store/remote/s3/credential_process.h"

#include "base/command.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/shell_words.h"

static needle_status run(const char *command, needle__buf *words, needle__buf *output,
                         const needle__control *control, needle_error *err)
{
    size_t count;
    if (!needle__shell_words(command, words, &count) || count == 0)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "the command is empty, or has a quote that is not closed");
    const char **arguments = words->failed ? NULL : needle__calloc(count + 1, sizeof *arguments);
    if (!arguments)
        return needle__no_memory(err);
    const char *word = (const char *)words->data;
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1)
        arguments[i] = word;
    needle_status st = needle__command_run(arguments, output, control, err);
    free(arguments);
    return st;
}

static needle_status read_keys(const json_t *reply, needle__access_keys *out, needle_error *err)
{
    if (json_number_value(json_object_get(reply, "Version")) != 1)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "it must print a JSON object with \"Version\": 1");
    NEEDLE__TRY(needle__access_keys_set(out, needle__secret_member(reply, "AccessKeyId"),
                                        needle__secret_member(reply, "SecretAccessKey"),
                                        needle__secret_member(reply, "SessionToken"), NULL, err));
    const char *expiration = needle__secret_member(reply, "Expiration");
    if (expiration)
        out->secrets.expires_ms = needle__parse_iso_time(expiration);
    return NEEDLE_OK;
}

needle_status needle__aws_keys_from_process(const needle__key_search *search, const char *command,
                                            needle__access_keys *out, needle_error *err)
{
    needle__buf words = {0}, output = {0};
    json_t *reply = NULL;
    needle_status st = run(command ? command : "", &words, &output, search->control, err);
    if (st == NEEDLE_OK)
        st = needle__json_load(output.data, output.size, 0, &reply, NULL, err);
    if (st == NEEDLE_OK)
        st = read_keys(reply, out, err);
    json_decref(reply);
    needle__secret_release(&words);
    needle__secret_release(&output);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "its credential_process");
}
