# Builds that check the code while it runs.
set(KEEL_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

# AddressSanitizer also covers the dependencies: a shape that we fail to validate overruns a buffer
# inside XNNPACK. The others do not. The dependencies synchronise only through calls that
# ThreadSanitizer intercepts, and their undefined behaviour is not ours to mend.
function(keel_instrument_dependencies)
  if(KEEL_SANITIZE MATCHES "address")
    add_compile_options(-fsanitize=address -gline-tables-only)
  endif()
  if(KEEL_SANITIZE)
    add_link_options(-fsanitize=${KEEL_SANITIZE})
  endif()
endfunction()

function(keel_instrument_own_code)
  if(KEEL_SANITIZE)
    add_compile_options(-fsanitize=${KEEL_SANITIZE} -fno-sanitize-recover=all -gline-tables-only
                        -O1 -UNDEBUG)
  endif()
endfunction()
