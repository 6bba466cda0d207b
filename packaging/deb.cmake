# The .deb, which `cpack` makes. It uses the libraries of the system that builds it.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The stepscope project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler and bottleneck advisor for PyTorch training")
set(CPACK_PACKAGE_DESCRIPTION
    "Finds where a training step's time goes, what to change, and how much faster the step
will be. Holds the command, the collector and the timeline viewer.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "qt6-qpa-plugins, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
