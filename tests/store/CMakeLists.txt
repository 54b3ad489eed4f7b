# store_shell lets the Python tests call lib/store; curl_replay is the baseline of tests/bench/bench_remote.py.
if(NEEDLE_WITH_REMOTE)
  add_executable(store_shell store_shell.c)
  target_include_directories(store_shell PRIVATE "${PROJECT_SOURCE_DIR}/lib")
  target_link_libraries(store_shell PRIVATE needle_static)

  add_executable(aws_hosts aws_hosts.c)
  target_include_directories(aws_hosts PRIVATE "${PROJECT_SOURCE_DIR}/lib")
  target_link_libraries(aws_hosts PRIVATE needle_static)

  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  foreach(name test_azure_urls test_signing)
    add_executable(${name} ${name}.c)
    target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/lib")
    target_link_libraries(${name} PRIVATE needle_static PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()

  pkg_check_modules(LIBCURL REQUIRED IMPORTED_TARGET libcurl)
  add_executable(curl_replay ../bench/curl_replay.c)
  target_link_libraries(curl_replay PRIVATE PkgConfig::LIBCURL)
  set_target_properties(aws_hosts store_shell test_azure_urls test_signing curl_replay
    PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endif()
