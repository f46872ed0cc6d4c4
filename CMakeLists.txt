cmake_minimum_required(VERSION 3.18...4.0)
project(t1moco LANGUAGES CXX)

option(T1MOCO_OPENMP "Use OpenMP where the compiler has it" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cpp)
pybind11_add_module(_kernels NO_EXTRAS ${sources})
# The first two let loops with sqrt and comparisons vectorise; neither changes a result.
target_compile_options(_kernels PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=fast
                                        -fopenmp-simd -Wall -Wextra -Wno-psabi)
if(MINGW)
  # The module then needs none of MinGW's own libraries beside it.
  target_link_options(_kernels PRIVATE -static)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # On Windows GCC spills AVX registers to a stack that it has not aligned for them.
    target_compile_options(_kernels PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
endif()
if(T1MOCO_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND AND MINGW)
    # CMake's target would name the runtime's DLL, which users do not have.
    target_compile_options(_kernels PRIVATE -fopenmp)
    target_link_options(_kernels PRIVATE -fopenmp)
  elseif(OpenMP_CXX_FOUND)
    target_link_libraries(_kernels PRIVATE OpenMP::OpenMP_CXX)
  endif()
endif()

install(TARGETS _kernels DESTINATION t1reg_classic)
install(DIRECTORY data/ DESTINATION t1reg_classic/data)
