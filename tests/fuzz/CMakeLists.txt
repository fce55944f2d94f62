file(GLOB common CONFIGURE_DEPENDS common/*.c)
add_library(fuzz_common STATIC ${common})
target_link_libraries(fuzz_common PUBLIC agent_archive)

file(GLOB programs CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_common)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

target_link_options(fuzz_replies PRIVATE -Wl,--wrap=clock_sleep_ms)
target_link_options(fuzz_listings PRIVATE -Wl,--wrap=clock_sleep_ms)
target_link_options(fuzz_files PRIVATE
                    -Wl,--wrap=process_run,--wrap=process_run_argv,--wrap=mount,--wrap=sync)
