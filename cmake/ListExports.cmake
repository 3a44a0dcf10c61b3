# A script. Writes the module definition OUTPUT for a DLL: those symbols of the objects in FILES that
# the version script MAP makes global. Without one, the DLL would also export the C runtime's.
file(READ "${MAP}" script)
string(REGEX MATCH "global: (.*); local:" globals "${script}")
string(REPLACE "; " "|" pattern "${CMAKE_MATCH_1}")
string(REPLACE "*" ".*" pattern "${pattern}")
execute_process(COMMAND "${NM}" --extern-only --defined-only --just-symbol-name --quiet "@${FILES}"
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" symbols "${listing}")
list(FILTER symbols INCLUDE REGEX "^(${pattern})$")
list(JOIN symbols "\n" names)
file(WRITE "${OUTPUT}" "EXPORTS\n${names}\n")
