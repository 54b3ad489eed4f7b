/* The URLs of blobs at Azure's own hosts. No request is made. */
#include "../unit/unit.h"

#include "base/memory.h"
#include "store/remote/azure/account.h"
#include "store/remote/azure/protocol.h"

static void blobs_have_the_urls_of_their_accounts(void **state)
{
    static const struct {
        const char *connection, *uri, *url;
    } cases[] = {
        {"AccountName=A1", "az://c/k", "https://a1.blob.core.windows.net/c/k"},
        {"AccountName=a", "abfs://c@a.dfs.core.windows.net/k", "https://a.blob.core.windows.net/c/k"},
        {"AccountName=a;EndpointSuffix=stack.test", "abfs://c@b.dfs.stack.test/k",
         "https://b.blob.stack.test/c/k"},
        {"BlobEndpoint=https://a.dfs.core.windows.net/c", "az://c/k", "https://a.blob.core.windows.net/c/k"},
        {"BlobEndpoint=https://a.privatelink.blob.core.windows.net", "abfss://c@a/k",
         "https://a.privatelink.blob.core.windows.net/c/k"},
        {"AccountName=a", "wasb://c@b.blob.core.usgovcloudapi.net/k",
         "https://b.blob.core.usgovcloudapi.net/c/k"},
        {"UseDevelopmentStorage=true", "az://c/a b", "http://127.0.0.1:10000/devstoreaccount1/c/a%20b"},
        {"UseDevelopmentStorage=true", "abfss://c@other/k", "https://other.blob.core.windows.net/c/k"},
    };
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle_store store = {.azure.connection_string = cases[i].connection};
        needle__service_state service = {0};
        needle__client client = {.service = &service};
        needle__request request = {.method = "GET"};
        char *uri;
        assert_int_equal(needle__uri_normalize(cases[i].uri, &uri, NULL), NEEDLE_OK);
        assert_int_equal(needle__azure_account_load(&store, &store.arena, &service.settings, NULL),
                         NEEDLE_OK);
        needle__api_call call = {.transfer.uri = uri, .client = &client};
        assert_int_equal(needle__azure_prepare(&call, &request, NULL), NEEDLE_OK);
        assert_string_equal(needle__buf_string(&request.url), cases[i].url);
        needle__buf_release(&request.url);
        needle__buf_release(&request.headers);
        needle__arena_release(&store.arena);
        free(uri);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blobs_have_the_urls_of_their_accounts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
