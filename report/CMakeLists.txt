stepscope_library(report)
target_link_libraries(stepscope_report PUBLIC stepscope_advisor PRIVATE nlohmann_json::nlohmann_json)

# Each file in html/assets/ becomes a string literal that html/html_page.cpp includes.
file(GLOB assets CONFIGURE_DEPENDS html/assets/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} text)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"asset(@text@)asset\"\n" @ONLY)
endforeach()
target_include_directories(stepscope_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
