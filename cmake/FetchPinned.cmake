# Finds the source of a pinned dependency. In order of preference:
#   1. the tree named by FETCHCONTENT_SOURCE_DIR_<NAME>;
#   2. the upstream tarball from Debian's source pool, checked against its SHA-256 and unpacked once
#      into KEEL_CACHE_DIR;
#   3. the same revision from the project's own repository.
include(FetchContent)

if(DEFINED ENV{KEEL_BUILD_CACHE})
  set(default_cache "$ENV{KEEL_BUILD_CACHE}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(default_cache "$ENV{XDG_CACHE_HOME}/keel")
else()
  set(default_cache "$ENV{HOME}/.cache/keel")
endif()
set(KEEL_CACHE_DIR "${default_cache}" CACHE PATH "Downloads and unpacked dependencies")

function(keel_download_from_debian pool_path sha256 archive)
  set(helper /usr/lib/apt/apt-helper)
  if(EXISTS "${archive}" OR NOT EXISTS "${helper}")
    return()
  endif()
  execute_process(COMMAND apt-get indextargets --format "$(REPO_URI)" "Origin: Debian"
                  OUTPUT_VARIABLE mirrors ERROR_QUIET)
  string(REGEX MATCHALL "[^\n]+" mirrors "${mirrors}")
  list(REMOVE_DUPLICATES mirrors)
  foreach(mirror IN LISTS mirrors)
    execute_process(
      COMMAND "${helper}" download-file "${mirror}pool/main/${pool_path}" "${archive}.part"
              "SHA256:${sha256}"
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
      file(RENAME "${archive}.part" "${archive}")
      return()
    endif()
    file(REMOVE "${archive}.part")
  endforeach()
endfunction()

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

# Sets <name>_SOURCE_DIR in the caller's scope.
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
      # SOURCE_SUBDIR names no folder, so this populates without adding the project.
      FetchContent_Declare(${name} GIT_REPOSITORY "${pin_GIT}" GIT_TAG "${pin_REVISION}"
                           SOURCE_SUBDIR none)
      FetchContent_MakeAvailable(${name})
      set(tree "${${name}_SOURCE_DIR}")
    elseif(NOT EXISTS "${tree}")
      keel_unpack("${archive}" "${pin_SHA256}" "${tree}")
    endif()
  endif()
  set(${name}_SOURCE_DIR "${tree}" PARENT_SCOPE)
endfunction()
