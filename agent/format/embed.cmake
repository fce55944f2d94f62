# Writes OUTPUT, a C file that holds each of FILES for format/template.h.
set(code "#include \"format/template.h\"\n\nconst EmbeddedFile embedded_files[] = {\n")
foreach(path ${FILES})
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND code "    {\"${path}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${code}    {NULL, NULL},\n};\n")
