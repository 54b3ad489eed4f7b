if(NEEDLE_WITH_KAFKA)
  # Only its header: the library is loaded at first use.
  pkg_check_modules(NEEDLE_DEP_rdkafka REQUIRED QUIET rdkafka>=2.0)
  target_include_directories(needle_objects SYSTEM PRIVATE ${NEEDLE_DEP_rdkafka_INCLUDE_DIRS})
  needle_sources(batch.c client.c committer.c consumer.c oauth.c session.c)
else()
  needle_sources(off.c)
endif()
