pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# From an archive each test links only the modules that it calls.
add_library(agent_archive STATIC)
target_link_libraries(agent_archive PUBLIC agent)

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE agent_archive PkgConfig::CMOCKA)
  target_compile_definitions(${name} PRIVATE SHARED_DATA="${CMAKE_SOURCE_DIR}/../shared/data")
  add_test(NAME ${name} COMMAND ${name})
endforeach()
