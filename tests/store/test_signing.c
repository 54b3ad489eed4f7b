/* The URLs of objects, and signatures. No request is made. The signatures are the examples in "Signature
 * Calculations for the Authorization Header" of Amazon S3's API reference. */
#include "../unit/unit.h"

#include "base/memory.h"
#include "store/remote/s3/object_url.h"
#include "store/remote/s3/sigv4.h"
#include "store/uri.h"

static void signatures_match_the_published_examples(void **state)
{
    static const needle__secrets keys = {.access_key = "AKIAIOSFODNN7EXAMPLE",
                                         .secret_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    static const struct {
        const char *method, *target, *headers[4], *payload, *signature;
    } cases[] = {
        {"GET",
         "/test.txt",
         {"range", "bytes=0-9"},
         NEEDLE__EMPTY_SHA256,
         "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"},
        {"PUT",
         "/test%24file.text",
         {"x-amz-storage-class", "REDUCED_REDUNDANCY", "date", "Fri, 24 May 2013 00:00:00 GMT"},
         "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
         "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"},
        {"GET",
         "/?lifecycle=",
         {NULL},
         NEEDLE__EMPTY_SHA256,
         "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"},
        {"GET",
         "/?max-keys=2&prefix=J",
         {NULL},
         NEEDLE__EMPTY_SHA256,
         "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
    };
    needle__signing_cache signer = {0};
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle__request request = {.method = cases[i].method};
        needle__buf_printf(&request.url, "https://examplebucket.s3.amazonaws.com%s", cases[i].target);
        for (size_t h = 0; h < 4 && cases[i].headers[h]; h += 2)
            needle__request_header(&request, cases[i].headers[h], cases[i].headers[h + 1]);
        needle__sigv4_sign(&signer,
                           &(needle__sigv4_input){&keys, &needle__sigv4_aws, "us-east-1", "s3", 1369353600000,
                                                  cases[i].payload, false},
                           &request);
        assert_string_equal((char *)request.headers.data + request.headers.size - 65, cases[i].signature);
        needle__buf_release(&request.url);
        needle__buf_release(&request.headers);
    }
    needle__signing_cache_release(&signer);
}

static void objects_have_the_urls_that_each_service_expects(void **state)
{
    static const struct {
        const char *uri, *endpoint, *region;
        needle_addressing addressing;
        const char *url;
    } cases[] = {
        {"s3://b/a b+$/../é", NULL, "eu-west-1", 0,
         "https://b.s3.eu-west-1.amazonaws.com/a%20b%2B%24/../%C3%A9"},
        {"s3://b.c/k", NULL, "us-east-1", 0, "https://s3.us-east-1.amazonaws.com/b.c/k"},
        {"s3://b/k", NULL, "cn-north-1", 0, "https://b.s3.cn-north-1.amazonaws.com.cn/k"},
        {"s3://b/k", NULL, "us-east-1", NEEDLE_ADDRESSING_PATH, "https://s3.us-east-1.amazonaws.com/b/k"},
        {"s3://b/k", "s3-fips.us-east-2.amazonaws.com:443", NULL, 0,
         "https://b.s3-fips.us-east-2.amazonaws.com/k"},
        {"s3://b/k", "HTTP://store.example:80/s3/", NULL, 0, "http://store.example/s3/b/k"},
        {"s3://b/k", "store.example:9000", NULL, NEEDLE_ADDRESSING_VIRTUAL, "https://b.store.example:9000/k"},
        {"s3://b/k", "[::1]:9000", NULL, 0, "http://[::1]:9000/b/k"},
        {"gs://b/k", NULL, "auto", 0, "https://storage.googleapis.com/b/k"},
    };
    needle_error err;
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle__service_address address = {.addressing = cases[i].addressing,
                                           .service = needle__service_of(cases[i].uri)};
        needle__buf url = {0};
        assert_ok(needle__service_address_set_endpoint(&address, cases[i].endpoint, -1, &err));
        assert_ok(needle__service_address_set_region(&address, cases[i].region, &err));
        assert_ok(needle__object_url(&address, cases[i].uri, false, &url, &err));
        assert_string_equal(needle__buf_string(&url), cases[i].url);
        needle__buf_release(&url);
    }
    needle__service_address address = {.service = needle__service_of("s3://b/k")};
    assert_ok(needle__service_address_set_endpoint(&address, "https://storage.googleapis.com/", -1, &err));
    assert_ptr_equal(address.service, needle__service_of("gs://b/k"));
}

static void nearby_hosts_are_told_from_lookalikes(void **state)
{
    (void)state;
    assert_true(needle__url_is_nearby("http://u:p@127.1.2.3:80/x") &&
                needle__url_is_nearby("http://b.LOCALHOST"));
    assert_false(needle__url_is_nearby("http://127.0.0.1.example/") ||
                 needle__url_is_nearby("http://127.0.0.1@example/") ||
                 needle__url_is_nearby("http://notlocalhost/"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(signatures_match_the_published_examples),
                                       cmocka_unit_test(objects_have_the_urls_that_each_service_expects),
                                       cmocka_unit_test(nearby_hosts_are_told_from_lookalikes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
