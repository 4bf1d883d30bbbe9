# Finds cuDNN's C++ frontend, which is only headers: CUDNN_FRONTEND_FOUND and the target
# CUDNN::frontend. CUDNN_FRONTEND_ROOT may be a folder into which pip put nvidia-cudnn-frontend.
find_path(frontend_dir cudnn_frontend_version.h PATH_SUFFIXES include NO_CACHE)
if(frontend_dir)
  file(STRINGS ${frontend_dir}/cudnn_frontend_version.h frontend_version
       REGEX "^#define CUDNN_FRONTEND_M(AJ|IN)OR_VERSION")
  string(REGEX MATCHALL "[0-9]+" frontend_version "${frontend_version}")
  list(JOIN frontend_version . frontend_version)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CUDNN_FRONTEND
  REQUIRED_VARS frontend_dir VERSION_VAR frontend_version)
if(CUDNN_FRONTEND_FOUND)
  add_library(CUDNN::frontend INTERFACE IMPORTED)
  set_target_properties(CUDNN::frontend PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES ${frontend_dir}
    INTERFACE_COMPILE_DEFINITIONS CUDNN_FRONTEND_SKIP_JSON_LIB)
endif()
