# ksweep_find_nvidia(Name OLDEST HEADER SO_VERSION)
#
# Finds one of NVIDIA's libraries that come apart from the toolkit. It sets NAME_FOUND and makes the
# target NAME::name, or else sets name_missing to the reason. If NAME_ROOT is given, it looks only
# there; that may be a folder of pip's, where the library has no unversioned name.
function(ksweep_find_nvidia title oldest header so_version)
  string(TOUPPER ${title} NAME)
  string(TOLOWER ${title} name)
  set(root "${${NAME}_ROOT}")
  if(NOT root)
    set(root "$ENV{${NAME}_ROOT}")
  endif()
  set(${NAME}_ROOT "${root}" CACHE PATH "The folder that holds ${title}'s include/ and lib/")

  # Nothing found is cached, so a new root counts in an old build folder too.
  set(where HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(root)
    set(where PATHS ${root} NO_DEFAULT_PATH)
  endif()
  find_path(include_dir ${header} ${where} NO_CACHE
            PATH_SUFFIXES include include/${CMAKE_LIBRARY_ARCHITECTURE})
  if(include_dir)
    # The library must lie beside its header, or they may be of two releases.
    string(REGEX REPLACE "/include(/[^/]*)?/?$" "" prefix ${include_dir})
    find_library(library NAMES ${name} lib${name}.so.${so_version} NAMES_PER_DIR NO_CACHE
                 PATHS ${prefix} PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE}
                 NO_DEFAULT_PATH)
    file(STRINGS ${include_dir}/${header} version REGEX "^#define ${NAME}_M(AJ|IN)OR +[0-9]")
    string(REGEX MATCHALL "[0-9]+" version "${version}")
    list(JOIN version . version)
  endif()

  if(NOT include_dir)
    set(missing "${title} was not found")
  elseif(version VERSION_LESS oldest)
    set(missing "${title} ${version} in ${prefix} is older than ${oldest}")
  elseif(NOT library)
    set(missing "${prefix} has ${title}'s header but not its library")
  else()
    message(STATUS "Found ${title} ${version}: ${library}")
    add_library(${NAME}::${name} UNKNOWN IMPORTED)
    set_target_properties(${NAME}::${name} PROPERTIES
      IMPORTED_LOCATION ${library} INTERFACE_INCLUDE_DIRECTORIES ${include_dir})
    if(root)
      # With -I it comes before the toolkit's folder, which may hold another release.
      set_target_properties(${NAME}::${name} PROPERTIES INTERFACE_COMPILE_OPTIONS -I${include_dir}
                            INTERFACE_INCLUDE_DIRECTORIES "")
    endif()
    set(${NAME}_FOUND TRUE PARENT_SCOPE)
  endif()
  set(${name}_missing "${missing} (${NAME}_ROOT says where it is)" PARENT_SCOPE)
endfunction()
