cmake_minimum_required(VERSION 3.20)
project(gpuboot VERSION 0.2.0 LANGUAGES C)

option(GPUBOOT_TESTS "Build the unit tests, and everything under ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# CMake's own search path for the build tree would lead to the stub of libcurl.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_compile_definitions(_GNU_SOURCE GPUBOOT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -fstack-protector-strong
                    -fmacro-prefix-map=${CMAKE_SOURCE_DIR}/=
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>)
if(GPUBOOT_TESTS)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      $<$<C_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
  # Clang counts an empty array's end, NULL + 0, as an overflow.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_definitions($<$<NOT:$<CONFIG:Debug>>:_FORTIFY_SOURCE=2>)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

# The host patches these, and has read them already by the time gpuboot starts.
pkg_check_modules(HOST REQUIRED IMPORTED_TARGET libcrypto libssl libsystemd expat)
include(agent/package/libcurl.cmake)

# Machine images lack these, and Debian has no static build of them. See node/executable.c.
pkg_check_modules(BUNDLED REQUIRED IMPORTED_TARGET libcjson libisal)

# Machine images may lack these. Each stands before the ones it calls.
foreach(name archive yaml nghttp2 protobuf-c zstd lzma z acl xxhash)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND static_libraries ${STATIC_${name}})
  list(APPEND hidden -Wl,--exclude-libs,lib${name}.a)
endforeach()

set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

file(GLOB_RECURSE protocols CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/agent agent/*.proto)
foreach(protocol ${protocols})
  string(REGEX REPLACE "proto$" "pb-c" stem ${generated}/${protocol})
  add_custom_command(OUTPUT ${stem}.c ${stem}.h
    COMMAND ${PROTOC_C} --c_out=${generated} ${protocol}
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/agent
    DEPENDS agent/${protocol})
  list(APPEND generated_sources ${stem}.c ${stem}.h)
endforeach()

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} templates/* units/*)
add_custom_command(OUTPUT ${generated}/embedded.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DOUTPUT=${generated}/embedded.c
          -P agent/format/embed.cmake
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  DEPENDS ${embedded} agent/format/embed.cmake
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS agent/*/*.c agent/*/*/*.c)
add_library(agent OBJECT ${sources} ${generated_sources} ${generated}/embedded.c)
target_include_directories(agent PUBLIC agent)
target_include_directories(agent SYSTEM PUBLIC ${generated})
target_link_libraries(agent PUBLIC ${static_libraries} curl_stub PkgConfig::HOST
                      PkgConfig::BUNDLED Threads::Threads ${CMAKE_DL_LIBS} m)
# Exported, the static nghttp2 and zstd would override the copies that the host's libcurl expects.
target_link_options(agent PUBLIC ${hidden} -Wl,-z,relro,-z,now)
# libarchive's tar writer shares an object with its list of all formats, which needs libxml2 and Nettle.
target_link_options(agent PUBLIC -Wl,--gc-sections)

add_executable(gpuboot agent/main.c)
target_link_libraries(gpuboot PRIVATE agent)
# For the copy that `gpuboot install` makes. A path from $ORIGIN would lead out of the build folder.
set_target_properties(gpuboot PROPERTIES INSTALL_RPATH /usr/lib/gpuboot)

# Built only when the lab asks for it.
add_executable(disks_driver EXCLUDE_FROM_ALL tests/lab/disks_driver.c)
target_link_libraries(disks_driver PRIVATE agent)

include(agent/package/install.cmake)

if(GPUBOOT_TESTS)
  enable_testing()
  add_subdirectory(tests/unit tests)
  if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    add_subdirectory(tests/fuzz fuzz)
  endif()
endif()
