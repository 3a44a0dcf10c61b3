# cmake -DFILES=... -DOUTPUT=... -P embed.cmake writes a {"name", "content"} initializer for each file.
set(text "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" content)
  string(APPEND text "{\"${name}\", R\"embedded(${content})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "${text}")
