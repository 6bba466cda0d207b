# What `cmake --install`, the wheel and the .deb hold, beside the collector. The command finds
# lib/stepscope/ and the viewer relative to itself, so the prefix can be moved.

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
install(TARGETS stepscope DESTINATION bin)
install(FILES LICENSE DESTINATION share/doc/stepscope RENAME copyright)
install(FILES ${packaging}/third-party-notices.txt DESTINATION share/doc/stepscope)

foreach(library ${STEPSCOPE_BUNDLED_LIBRARIES})
  # A wheel cannot hold links.
  file(REAL_PATH ${library} file)
  cmake_path(GET library FILENAME soname)
  install(PROGRAMS ${file} DESTINATION lib/stepscope/runtime RENAME ${soname})
endforeach()
if(STEPSCOPE_BUNDLED_LIBRARIES)
  # conda-forge's compiler adds its own folder to every search path, whatever CMake asks for. An
  # RPATH, unlike a RUNPATH, wins over the other copies on a cluster's LD_LIBRARY_PATH.
  install(CODE [[
    execute_process(COMMAND patchelf --force-rpath --set-rpath $ORIGIN/../lib/stepscope/runtime
                            ${CMAKE_INSTALL_PREFIX}/bin/stepscope COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND patchelf --remove-rpath
                            ${CMAKE_INSTALL_PREFIX}/lib/stepscope/libstepscope_collector.so
                    COMMAND_ERROR_IS_FATAL ANY)
  ]])
endif()

function(stepscope_install_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:stepscope>\" completion ${shell}
                                OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION ${folder} RENAME ${name})
endfunction()

stepscope_install_completion(bash share/bash-completion/completions stepscope)
# Debian's zsh reads the first below /usr and the second below /usr/local.
stepscope_install_completion(zsh share/zsh/vendor-completions _stepscope)
stepscope_install_completion(zsh share/zsh/site-functions _stepscope)

if(TARGET stepscope-gui)
  install(TARGETS stepscope-gui DESTINATION bin)
  install(FILES ${packaging}/stepscope.desktop DESTINATION share/applications)
  install(FILES ${packaging}/stepscope.svg DESTINATION share/icons/hicolor/scalable/apps)
  include(${packaging}/deb.cmake)
endif()
