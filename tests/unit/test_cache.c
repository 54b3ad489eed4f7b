/* The cache of blocks in memory: its bound, its order of eviction, and pins under many threads. */
#include "unit.h"

#include "base/memory.h"
#include "base/system.h"
#include "store/cache/block_cache.h"

enum { CAPACITY = 100000, BLOCK = 1000 };

static needle__cache_key key_at(uint64_t offset)
{
    needle__cache_key key = needle__cache_key_of("/f", &(needle__identity){.size = 1});
    key.offset = offset;
    return key;
}

static needle__cached *add(needle__cache *cache, uint64_t offset, size_t size, bool favoured)
{
    needle__cache_key key = key_at(offset);
    needle__cached *block = needle__cache_reserve(cache, size);
    if (block) {
        memset(block->data, (uint8_t)offset, size);
        needle__cache_publish(cache, &key, block, favoured);
    }
    return block;
}

static size_t size_held(needle__cache *cache, uint64_t offset)
{
    needle__cache_key key = key_at(offset);
    needle__cached *block = needle__cache_find(cache, &key);
    size_t size = block ? block->size : 0;
    needle__cache_unpin(block);
    return size;
}

static void used_and_favoured_blocks_stay_longest(void **state)
{
    needle__cache *cache;
    needle_error err;
    (void)state;
    assert_ok(needle__cache_open(CAPACITY, &cache, &err));
    assert_null(needle__cache_reserve(cache, CAPACITY));
    needle__cached *pinned = add(cache, 7, BLOCK, false);
    needle__cache_unpin(add(cache, 1, BLOCK, true));
    needle__cache_unpin(add(cache, 2, 1, false));
    needle__cache_unpin(add(cache, 2, BLOCK, false));
    for (uint64_t offset = 100; offset < 350; offset++) {
        needle__cache_unpin(add(cache, offset, BLOCK, false));
        assert_int_equal(size_held(cache, 2), BLOCK);
        assert_true(needle__cache_measure(cache).bytes <= CAPACITY);
    }
    assert_int_equal(size_held(cache, 1), BLOCK);
    assert_int_equal(size_held(cache, 7) + size_held(cache, 100), 0);
    assert_int_equal(pinned->data[BLOCK - 1], 7);
    assert_int_equal(needle__cache_measure(cache).misses, 2);
    needle__cache_unpin(pinned);
    needle__cache_close(cache);
}

static bool wants(needle__cache *cache, uint64_t offset, size_t size)
{
    needle__cache_key key = key_at(offset);
    return needle__cache_wants(cache, &key, size);
}

static void a_cache_wants_only_blocks_that_come_back_soon(void **state)
{
    needle__cache *cache;
    needle_error err;
    (void)state;
    assert_ok(needle__cache_open(CAPACITY, &cache, &err));
    assert_false(wants(cache, 1000, BLOCK));
    assert_false(wants(cache, 1001, CAPACITY));
    assert_false(wants(cache, 1000, BLOCK));
    assert_true(wants(cache, 1000, BLOCK));
    needle__cache_close(cache);
}

static void keys_follow_identities(void **state)
{
    static const needle__identity versions[] = {{1, 1, ""},  {2, 1, ""},  {1, 2, ""},
                                                {1, 1, "a"}, {1, 2, "a"}, {1, 1, "b"}};
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(versions); i++) {
        needle__cache_key key = needle__cache_key_of("/f", &versions[i]);
        assert_true(key.file[0] != needle__cache_key_of("/g", &versions[i]).file[0]);
        for (size_t j = 0; j < i; j++)
            assert_int_equal(key.file[0] == needle__cache_key_of("/f", &versions[j]).file[0],
                             needle__identity_equal(&versions[i], &versions[j]));
    }
}

static needle_status churn(void *cache, size_t task, size_t worker, needle_error *err)
{
    uint64_t seed = task;
    (void)worker;
    for (int i = 0; i < 20000; i++) {
        needle__cache_key key = key_at(unit_random(&seed) % 300);
        needle__cached *block = needle__cache_find(cache, &key);
        block = block ? block : add(cache, key.offset, 1 + unit_random(&seed) % BLOCK, i % 5 == 0);
        bool sound =
            block->data[0] == (uint8_t)key.offset && block->data[block->size - 1] == (uint8_t)key.offset;
        needle__cache_unpin(block);
        if (!sound)
            return needle__fail(err, NEEDLE_ECORRUPT, "a block holds another's bytes");
    }
    return NEEDLE_OK;
}

static void threads_share_it(void **state)
{
    needle__cache *cache;
    needle_error err;
    (void)state;
    assert_ok(needle__cache_open(CAPACITY, &cache, &err));
    assert_ok(needle__parallel(4, 4, churn, cache, &err));
    needle__cache_stats stats = needle__cache_measure(cache);
    assert_true(stats.hits > 0 && stats.hits + stats.misses == 80000 && stats.bytes <= CAPACITY);
    needle__cache_close(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(used_and_favoured_blocks_stay_longest),
                                       cmocka_unit_test(a_cache_wants_only_blocks_that_come_back_soon),
                                       cmocka_unit_test(keys_follow_identities),
                                       cmocka_unit_test(threads_share_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
