# The package is laid out in python/lookback of the build folder, as it is installed.
find_package(Python3 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(NOTICE "Lookback is built without its Python package, because the headers of Python 3.10 "
    "or later are missing. On Debian, install python3-dev.")
  return()
endif()

include(GNUInstallDirs)
set(LOOKBACK_PYTHON_DIR lib/python3/dist-packages CACHE STRING
  "The folder under the prefix that gets the Python package")

set(package ${PROJECT_BINARY_DIR}/python/lookback)
set(files __init__.py _decorators.py _native.pyi py.typed)
foreach(file IN LISTS files)
  configure_file(lookback/${file} ${package}/${file} COPYONLY)
endforeach()

add_library(lookback_python MODULE native.c)
lookback_configure(lookback_python)
# The shared library, so that C++ in the same process has the same buffer.
target_link_libraries(lookback_python PRIVATE lookback_shared Python3::Module)
target_compile_options(lookback_python PRIVATE -fno-plt)
cmake_path(ABSOLUTE_PATH LOOKBACK_PYTHON_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE python_dir)
file(RELATIVE_PATH to_libraries ${python_dir}/lookback ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(lookback_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  LINKER_LANGUAGE C C_VISIBILITY_PRESET hidden UNITY_BUILD OFF
  INSTALL_RPATH "$ORIGIN/${to_libraries}")

if(LOOKBACK_INSTALL)
  list(TRANSFORM files PREPEND lookback/)
  install(TARGETS lookback_python DESTINATION ${LOOKBACK_PYTHON_DIR}/lookback)
  install(FILES ${files} DESTINATION ${LOOKBACK_PYTHON_DIR}/lookback)
endif()
