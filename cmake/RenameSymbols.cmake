# A script. Adds the objects and archives that the file MEMBERS lists to ARCHIVE, and appends ".keel"
# to each symbol that they define, unless it begins with PREFIX. Demanglers can still read those.
# OBJCOPY is LLVM's, and its other tools lie beside it.
string(REGEX REPLACE "objcopy([^/]*)$" "ar\\1" ar "${OBJCOPY}")
string(REGEX REPLACE "objcopy([^/]*)$" "nm\\1" nm "${OBJCOPY}")

execute_process(COMMAND "${ar}" qLs "${ARCHIVE}" "@${MEMBERS}" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${nm}" --extern-only --defined-only --just-symbol-name --quiet "${ARCHIVE}"
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" symbols "${listing}")
list(FILTER symbols EXCLUDE REGEX "^_?${PREFIX}|:$") # A colon ends the name of a member.
list(REMOVE_DUPLICATES symbols)
list(TRANSFORM symbols REPLACE "^.+$" "\\0 \\0.keel")
list(JOIN symbols "\n" renamings)
file(WRITE "${MEMBERS}.renamings" "${renamings}\n")
execute_process(COMMAND "${OBJCOPY}" "--redefine-syms=${MEMBERS}.renamings" "${ARCHIVE}"
                COMMAND_ERROR_IS_FATAL ANY)
