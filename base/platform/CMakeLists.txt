# All that Keel needs of a system: the headers here give the contracts, and the folders of one system
# implement them. docs/internals/architecture.md has the list.
if(APPLE)
  set(system_folders posix apple)
elseif(CMAKE_SYSTEM_NAME MATCHES "^(Linux|Android)$")
  set(system_folders posix linux)
elseif(WIN32)
  set(system_folders windows)
else()
  message(FATAL_ERROR "base/platform has no folder for ${CMAKE_SYSTEM_NAME}")
endif()
if(KEEL_CHILD_PROCESSES)
  list(GET system_folders 0 family)
  list(APPEND system_folders ${family}/children)
else()
  list(APPEND system_folders no_children)
endif()

# An archive, so that a program links only the files that it calls. Those with state for the whole
# process (target.h, instruction_limit.h, cpu_identity.h, thread_text.h) are for libkeel alone.
keel_component(platform ARCHIVE SUBFOLDERS ${system_folders} PRIVATE keel_highway cpuinfo)
