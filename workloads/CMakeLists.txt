# LibTorch, NCCL and the CUDA headers come from the wheels. They are linked directly, because
# find_package(Torch) demands a CUDA toolkit.
set(torch ${STEPSCOPE_SITE_PACKAGES}/torch)
set(nvidia ${STEPSCOPE_SITE_PACKAGES}/nvidia)
if(NOT EXISTS ${torch}/lib/libtorch_cuda.so)
  message(FATAL_ERROR
    "The LibTorch workload needs the wheels of requirements.txt in ${STEPSCOPE_PYTHON}'s "
    "environment. Run ./dev build, or configure with -DSTEPSCOPE_WORKLOADS=OFF.")
endif()
find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS libtorch/*.cpp)
add_executable(stepscope-workload ${sources})
stepscope_configure(stepscope-workload)
# LibTorch's headers are slow to compile, so they are compiled once. The job's time is spent inside
# the libraries, so optimising this code would gain nothing.
set_target_properties(stepscope-workload PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(stepscope-workload PRIVATE -O0)
target_compile_definitions(stepscope-workload PRIVATE USE_DISTRIBUTED USE_C10D_GLOO USE_C10D_NCCL)
target_include_directories(stepscope-workload SYSTEM PRIVATE
  ${torch}/include ${torch}/include/torch/csrc/api/include
  ${nvidia}/cu13/include ${nvidia}/nccl/include)
target_link_libraries(stepscope-workload PRIVATE
  ${torch}/lib/libtorch_cuda.so ${torch}/lib/libtorch_cpu.so
  ${torch}/lib/libc10_cuda.so ${torch}/lib/libc10.so
  CLI11::CLI11 Threads::Threads ${CMAKE_DL_LIBS})
