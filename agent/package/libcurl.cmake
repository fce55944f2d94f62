# gpuboot links against a stub of libcurl, and runs with the host's. Debian's gives its symbols a
# version that Amazon Linux's lacks, for which the loader there would warn on every start.
pkg_check_modules(CURL REQUIRED libcurl)

# List only what libcurl 7.81 has, which is Ubuntu 22.04's: a call of any other then fails to link.
set(curl_functions
    easy_cleanup easy_getinfo easy_init easy_perform easy_reset easy_setopt easy_strerror
    easy_unescape free getdate global_init multi_add_handle multi_cleanup multi_info_read
    multi_init multi_perform multi_poll multi_remove_handle multi_setopt multi_strerror
    multi_wakeup slist_append slist_free_all url url_cleanup url_get url_set version_info)

list(TRANSFORM curl_functions REPLACE ".+" "void curl_\\0(void) {}\n")
list(JOIN curl_functions "" curl_source)
set(curl_folder ${CMAKE_BINARY_DIR}/stub)
file(CONFIGURE OUTPUT ${curl_folder}/curl.c CONTENT "${curl_source}")

add_library(curl_stub SHARED ${curl_folder}/curl.c)
set_target_properties(curl_stub PROPERTIES OUTPUT_NAME curl SOVERSION 4
                      LIBRARY_OUTPUT_DIRECTORY ${curl_folder} COMPILE_OPTIONS "" LINK_OPTIONS "")
target_include_directories(curl_stub SYSTEM INTERFACE ${CURL_INCLUDE_DIRS})
