# An ordinary archive would show an app's linker every symbol of XNNPACK, cpuinfo and the rest, which
# clash with those of LiteRT. For ELF the archive holds one object, in which they are already
# resolved. Zig, LLD before 19, and LLVM for Apple's systems or Windows link no such object, so there
# the symbols get other names.
include(CheckLinkerFlag)

# Sets `variable` to the files of all archives and object libraries that the given targets link.
function(keel_linked_files variable)
  set(files "")
  set(seen "")
  set(pending ${ARGN})
  while(pending)
    list(POP_FRONT pending each)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" each "${each}")
    if(NOT TARGET "${each}")
      continue()
    endif()
    get_target_property(name ${each} NAME) # It may be an alias.
    if(name IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${name})
    get_target_property(type ${name} TYPE)
    get_target_property(sources ${name} INTERFACE_SOURCES)
    if(type STREQUAL "STATIC_LIBRARY")
      list(APPEND files $<TARGET_FILE:${name}>)
    elseif(sources)
      list(APPEND files ${sources})
    endif()
    get_target_property(linked ${name} INTERFACE_LINK_LIBRARIES)
    if(linked)
      list(APPEND pending ${linked})
    endif()
  endwhile()
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

function(keel_archive_as_one_object target files prefix)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}.o")
  set(link "${CMAKE_CXX_COMPILER}" ${CMAKE_CXX_COMPILER_ARG1} -r -nostdlib)
  if(CMAKE_CXX_COMPILER_TARGET)
    list(APPEND link "--target=${CMAKE_CXX_COMPILER_TARGET}")
  endif()
  # The app's linker would drop our copy of an inline function for its own, to which nothing here
  # could refer. So the groups that tell it of copies are dissolved.
  set(flags -fuse-ld=bfd)
  if(KEEL_LINKER_DISSOLVES_GROUPS)
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_SHARED_LINKER_FLAGS}")
  endif()
  list(APPEND link ${flags} -Wl,--force-group-allocation -Wl,--start-group ${files} -Wl,--end-group)
  add_custom_command(
    OUTPUT "${object}"
    COMMAND ${link} -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=${prefix}*"
            --remove-section=.llvm_addrsig "${object}" # It would be out of date.
    DEPENDS ${files}
    COMMENT "Linking ${target} into one object"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC "${object}")
endfunction()

function(keel_archive_with_renamed_symbols target files prefix)
  set(empty "${CMAKE_CURRENT_BINARY_DIR}/${target}.cc")
  file(CONFIGURE OUTPUT "${empty}" CONTENT "")
  set_source_files_properties("${empty}" PROPERTIES OBJECT_DEPENDS "${empty}.stamp")
  add_custom_command(OUTPUT "${empty}.stamp" COMMAND "${CMAKE_COMMAND}" -E touch "${empty}.stamp"
                     DEPENDS ${files} COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC "${empty}" "${empty}.stamp")
  set(list_file "${CMAKE_CURRENT_BINARY_DIR}/${target}.members")
  file(GENERATE OUTPUT "${list_file}" CONTENT "\"$<JOIN:${files},\"\n\">\"\n")
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" "-DARCHIVE=$<TARGET_FILE:${target}>" "-DMEMBERS=${list_file}"
            "-DPREFIX=${prefix}" "-DOBJCOPY=${CMAKE_OBJCOPY}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RenameSymbols.cmake"
    VERBATIM)
endfunction()

# Makes the archive `target` of all that `objects` links. Of its symbols, an app can meet only those
# that begin with `prefix`.
function(keel_add_static_library target objects prefix)
  keel_linked_files(files ${objects})
  check_linker_flag(CXX LINKER:--force-group-allocation KEEL_LINKER_DISSOLVES_GROUPS)
  if(APPLE OR WIN32 OR KEEL_ZIG_TARGET OR
     (NOT KEEL_LINKER_DISSOLVES_GROUPS AND CMAKE_OBJCOPY MATCHES "llvm-objcopy"))
    keel_archive_with_renamed_symbols(${target} "${files}" ${prefix})
  else()
    keel_archive_as_one_object(${target} "${files}" ${prefix})
  endif()
  set_target_properties(${target} PROPERTIES
    LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  # A program in C needs these too.
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
  target_link_libraries(${target} INTERFACE ${runtime} -pthread)
endfunction()
