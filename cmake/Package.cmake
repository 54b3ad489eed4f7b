# `cpack` in the build folder makes one .deb: the programs, the libraries and their headers, and a systemd
# unit. The component `service` has Debian's fixed paths, so a plain install leaves it out.
set(debian "${PROJECT_SOURCE_DIR}/daemon/debian")
set(service COMPONENT service EXCLUDE_FROM_ALL)
install(FILES "${debian}/needled.service" DESTINATION /lib/systemd/system ${service})
install(FILES "${debian}/needled.toml" DESTINATION /etc/needle ${service})
install(FILES "${debian}/needled.env" DESTINATION /etc/needle PERMISSIONS OWNER_READ OWNER_WRITE ${service})
install(DIRECTORY docs/ DESTINATION share/doc/needle ${service})
if(NEEDLE_WITH_SQL)
  # A plain install goes on without DuckDB, but a package is for machines that cannot be expected to fetch it.
  install(CODE "if(NOT EXISTS [[${sql_folder}/libduckdb.so]])
    message(FATAL_ERROR [[The package needs DuckDB. To fetch it, run ${sql_folder}/fetch-duckdb.sh]])
  endif()" ${service})
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The Needle developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL runtime development programs service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Needle indexes Parquet files by key and reads only the bytes that a lookup needs.
This package holds the needle command, the needled daemon, libneedle with its headers, and DuckDB for SQL.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack could write this file itself, but would warn about DuckDB, which is private to the package.
get_target_property(soversion needle SOVERSION)
file(WRITE "${PROJECT_BINARY_DIR}/debian/shlibs" "libneedle ${soversion} needle (= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser")
# What is loaded at first use, dpkg-shlibdeps cannot see.
if(NEEDLE_WITH_POSTGRES)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libpq5")
endif()
if(NEEDLE_WITH_REMOTE)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libcurl4, ca-certificates")
endif()
if(NEEDLE_WITH_KAFKA)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", librdkafka1 (>= 2.0)")
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/debian/shlibs"
  "${debian}/conffiles" "${debian}/triggers" "${debian}/postinst" "${debian}/prerm" "${debian}/postrm")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
