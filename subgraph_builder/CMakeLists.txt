foreach(component graph ops container model tflite passes stage xnnpack)
  add_subdirectory(${component})
endforeach()
