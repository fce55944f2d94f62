# What `cmake --install` and the packages hold. The layout is the same under every prefix, so that
# the tree can be moved.

# The same program as build/gpuboot, but for where it looks for its libraries.
add_executable(gpuboot_movable agent/main.c)
target_link_libraries(gpuboot_movable PRIVATE agent)
set_target_properties(gpuboot_movable PROPERTIES OUTPUT_NAME gpuboot
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/movable
                      INSTALL_RPATH $ORIGIN/../lib/gpuboot)
install(TARGETS gpuboot_movable RUNTIME DESTINATION bin)

# An updated library keeps the date on which Debian built it, which may lie before the last link.
foreach(library ${static_libraries})
  file(SHA256 ${library} checksum)
  string(APPEND checksums "${checksum}\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/static-libraries CONTENT "${checksums}")
set_target_properties(gpuboot_movable PROPERTIES LINK_DEPENDS ${generated}/static-libraries)

foreach(library ${BUNDLED_LINK_LIBRARIES})
  file(REAL_PATH ${library} path)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${path} OUTPUT_VARIABLE headers
                  COMMAND_ERROR_IS_FATAL ANY)
  if(headers MATCHES "SONAME +([^\n]+)")
    install(FILES ${path} DESTINATION lib/gpuboot RENAME ${CMAKE_MATCH_1})
  endif()
endforeach()

install(FILES LICENSE README.md DESTINATION share/doc/gpuboot)
install(DIRECTORY cloud-init DESTINATION share/doc/gpuboot)
install(DIRECTORY docs DESTINATION share/doc/gpuboot
        FILES_MATCHING PATTERN *.md PATTERN *.svg PATTERN man EXCLUDE)
install(FILES agent/cli/completion.bash DESTINATION share/bash-completion/completions
        RENAME gpuboot)

find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(STATUS "No man pages will be built: install scdoc for them")
  return()
endif()
file(GLOB page_sources CONFIGURE_DEPENDS docs/man/*.scd)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/man)
foreach(source ${page_sources})
  cmake_path(GET source STEM LAST_ONLY name)
  string(REGEX MATCH "[^.]+$" section ${name})
  set(page ${CMAKE_BINARY_DIR}/man/${name})
  add_custom_command(OUTPUT ${page}
    COMMAND ${SCDOC} < ${source} > ${page}.partial
    COMMAND ${CMAKE_COMMAND} -E rename ${page}.partial ${page}
    DEPENDS ${source}
    VERBATIM)
  list(APPEND pages ${page})
  install(FILES ${page} DESTINATION share/man/man${section})
endforeach()
add_custom_target(man ALL DEPENDS ${pages})
