foreach(component graph ops container model tflite passes rows stage xnnpack)
  add_subdirectory(${component})
endforeach()
