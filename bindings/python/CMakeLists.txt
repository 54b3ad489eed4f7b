# The Python package. A plain build stages it in <build>/python; under pip, the install component `python`
# is the wheel. Both extension modules use the stable ABI of Python 3.10, so one wheel serves later ones too.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

set(stage "${PROJECT_BINARY_DIR}/python/needle")

file(GLOB public_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/needle/*.h")
add_custom_command(OUTPUT ffi.c
  COMMAND Python::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/generate_ffi.py" "${PROJECT_SOURCE_DIR}/include" ffi.c
  DEPENDS generate_ffi.py ${public_headers}
  COMMENT "Deriving the cffi declarations from the public headers")
set_source_files_properties(ffi.c PROPERTIES COMPILE_OPTIONS "-w;-O1")

function(needle_python_module name)
  add_library(needle_python${name} MODULE ${ARGN})
  target_link_libraries(needle_python${name} PRIVATE needle Python::Module)
  target_compile_definitions(needle_python${name} PRIVATE Py_LIMITED_API=0x030A0000)
  set_target_properties(needle_python${name} PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" SUFFIX ".abi3.so" LIBRARY_OUTPUT_DIRECTORY "${stage}" INSTALL_RPATH "$ORIGIN/lib")
endfunction()
needle_python_module(_ffi ffi.c)
needle_python_module(_native native/module.c native/batches.c native/interrupt.c native/times.c)
target_include_directories(needle_python_native PRIVATE "${PROJECT_SOURCE_DIR}/lib")
target_link_libraries(needle_python_native PRIVATE needle_bus_errors)
add_custom_target(needle_python)
add_dependencies(needle_python needle_python_ffi needle_python_native)

# Links, so that an edit takes effect with no build.
file(GLOB sources CONFIGURE_DEPENDS needle/*.py needle/*.pyi needle/py.typed)
file(GLOB staged "${stage}/*.py" "${stage}/*.pyi")
file(REMOVE "${stage}/py.typed" ${staged})
file(MAKE_DIRECTORY "${stage}")
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME)
  file(CREATE_LINK "${source}" "${stage}/${name}" SYMBOLIC)
endforeach()

foreach(name needle needled)
  add_executable(${name}_launcher native/launcher.c)
  target_compile_definitions(${name}_launcher PRIVATE PROGRAM="${name}" DIST_INFO="needle-${PROJECT_VERSION}.dist-info")
  set_target_properties(${name}_launcher PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()

function(needle_wheel_program target launcher)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
    add_dependencies(needle_python ${target} ${launcher})
    install(TARGETS ${target} RUNTIME DESTINATION needle/bin COMPONENT python)
    install(TARGETS ${launcher} RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  endif()
endfunction()

if(SKBUILD)
  # A wheel holds no links, so the library's one file is named after its SONAME.
  get_target_property(soversion needle SOVERSION)
  set_target_properties(needle PROPERTIES VERSION ${soversion} INSTALL_RPATH "$ORIGIN")
  install(TARGETS needle LIBRARY DESTINATION needle/lib COMPONENT python NAMELINK_SKIP)
  install(TARGETS needle_python_ffi needle_python_native LIBRARY DESTINATION needle COMPONENT python)
  needle_wheel_program(needle_cli needle_launcher)
  needle_wheel_program(needled needled_launcher)
  if(NEEDLE_WITH_SQL)
    needle_install_sql_runtime(needle/lib python)
  endif()
endif()
