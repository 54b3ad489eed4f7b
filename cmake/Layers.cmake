# Each folder of lib/ adds its sources and dependencies to one object library, needle_objects,
# from which the shared and the static library are linked.

# needle_sources(file...): sources of the calling folder.
function(needle_sources)
  target_sources(needle_objects PRIVATE ${ARGN})
endfunction()

# needle_requires(module...): pkg-config modules that the calling folder links.
function(needle_requires)
  foreach(module IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER "NEEDLE_DEP_${module}" prefix)
    pkg_check_modules(${prefix} REQUIRED QUIET ${module})
    target_include_directories(needle_objects SYSTEM PRIVATE ${${prefix}_INCLUDE_DIRS})
    # A -L for one of the linker's own folders would outrank the folder in which a later library was found.
    set(flags ${${prefix}_LDFLAGS})
    foreach(folder IN LISTS CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
      list(REMOVE_ITEM flags "-L${folder}")
    endforeach()
    set_property(GLOBAL APPEND PROPERTY NEEDLE_LINK_FLAGS ${flags})
  endforeach()
endfunction()

# needle_requires_library(name header): the same for a library that ships no pkg-config file.
function(needle_requires_library name header)
  find_library(NEEDLE_DEP_${name}_LIBRARY ${name} REQUIRED)
  find_path(NEEDLE_DEP_${name}_INCLUDE_DIR ${header} REQUIRED)
  target_include_directories(needle_objects SYSTEM PRIVATE "${NEEDLE_DEP_${name}_INCLUDE_DIR}")
  get_filename_component(folder "${NEEDLE_DEP_${name}_LIBRARY}" DIRECTORY)
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set_property(GLOBAL APPEND PROPERTY NEEDLE_LINK_FLAGS "-L${folder}")
  endif()
  set_property(GLOBAL APPEND PROPERTY NEEDLE_LINK_FLAGS "-l${name}")
endfunction()
