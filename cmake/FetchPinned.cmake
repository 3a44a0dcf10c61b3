# Finds the source of a pinned dependency. In order of preference:
#   1. the tree named by FETCHCONTENT_SOURCE_DIR_<NAME>;
#   2. the upstream tarball from Debian's source pool, checked against its SHA-256 and unpacked once
#      into KEEL_CACHE_DIR;
#   3. the same revision from the project's own repository.
include(FetchContent)
include(${CMAKE_CURRENT_LIST_DIR}/DebianPool.cmake)

if(DEFINED ENV{KEEL_BUILD_CACHE})
  set(default_cache "$ENV{KEEL_BUILD_CACHE}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(default_cache "$ENV{XDG_CACHE_HOME}/keel")
else()
  set(default_cache "$ENV{HOME}/.cache/keel")
endif()
set(KEEL_CACHE_DIR "${default_cache}" CACHE PATH "Downloads and unpacked dependencies")

function(keel_unpack archive sha256 tree)
  file(SHA256 "${archive}" actual)
  if(NOT actual STREQUAL sha256)
    message(FATAL_ERROR "${archive} is damaged (SHA-256 ${actual}). Delete it and try again.")
  endif()
  set(staging "${tree}.unpacking")
  file(REMOVE_RECURSE "${staging}")
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${staging}")
  file(GLOB top "${staging}/*")
  list(LENGTH top entries)
  if(NOT entries EQUAL 1) # Some tarballs have no top folder.
    set(top "${staging}")
  endif()
  file(RENAME "${top}" "${tree}")
  file(REMOVE_RECURSE "${staging}")
endfunction()

# This and the next set <name>_SOURCE_DIR in the caller's scope.
function(keel_fetch_revision name repository revision)
  # SOURCE_SUBDIR names no folder, so this populates without adding the project.
  FetchContent_Declare(${name} GIT_REPOSITORY "${repository}" GIT_TAG "${revision}"
                       SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

function(keel_fetch_pinned name)
  cmake_parse_arguments(PARSE_ARGV 1 pin "" "POOL;SHA256;GIT;REVISION" "")
  string(TOUPPER "${name}" upper)
  string(SUBSTRING "${pin_SHA256}" 0 12 digest)
  set(tree "${KEEL_CACHE_DIR}/src/${name}-${digest}")
  if(FETCHCONTENT_SOURCE_DIR_${upper})
    set(tree "${FETCHCONTENT_SOURCE_DIR_${upper}}")
  elseif(NOT EXISTS "${tree}")
    file(MAKE_DIRECTORY "${KEEL_CACHE_DIR}/downloads" "${KEEL_CACHE_DIR}/src")
    file(LOCK "${KEEL_CACHE_DIR}/src" DIRECTORY GUARD FUNCTION)
    cmake_path(GET pin_POOL FILENAME file)
    set(archive "${KEEL_CACHE_DIR}/downloads/${file}")
    keel_download_from_debian("${pin_POOL}" "${pin_SHA256}" "${archive}")
    if(NOT EXISTS "${archive}")
      keel_fetch_revision(${name} "${pin_GIT}" "${pin_REVISION}")
      set(tree "${${name}_SOURCE_DIR}")
    elseif(NOT EXISTS "${tree}")
      keel_unpack("${archive}" "${pin_SHA256}" "${tree}")
    endif()
  endif()
  set(${name}_SOURCE_DIR "${tree}" PARENT_SCOPE)
  set(keel_pinned_names ${keel_pinned_names} ${name} PARENT_SCOPE)
endfunction()

# Installs the licence of each pinned library in a subfolder of `folder`.
function(keel_install_pinned_licences folder)
  foreach(name IN LISTS keel_pinned_names)
    set(tree "${${name}_SOURCE_DIR}")
    file(GLOB licences LIST_DIRECTORIES OFF "${tree}/LICENSE*" "${tree}/COPYING*" "${tree}/README.ijg")
    install(FILES ${licences} DESTINATION "${folder}/${name}" ${ARGN})
  endforeach()
endfunction()
