needle_sources(
  attempt.c bucket.c call.c checksum.c credentials.c curl.c disk_cache.c flights.c grants.c http.c lane.c list.c
  multipart.c object.c profile.c read.c refusal.c reply.c roles.c route.c session.c settings.c sigv4.c wave.c
  xml.c)
needle_requires(expat jansson)

# libcurl is loaded at first use, so only its headers are needed here.
pkg_check_modules(NEEDLE_DEP_libcurl REQUIRED QUIET libcurl>=7.80)
target_include_directories(needle_objects SYSTEM PRIVATE ${NEEDLE_DEP_libcurl_INCLUDE_DIRS})
set_property(GLOBAL APPEND PROPERTY NEEDLE_LINK_FLAGS -ldl)
