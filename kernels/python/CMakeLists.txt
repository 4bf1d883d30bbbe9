# Nothing here is built, or needs Python to be installed.
set(provided torch)
foreach(op matmul matmul_bias_relu layer_norm fft conv2d copy wait attention attention_backward
        conv2d_backward_data conv2d_backward_weights rms_norm layer_norm_backward batch_norm
        batch_norm_backward triad gather spmv solve eigh)
  foreach(impl torch compiled)
    list(APPEND provided ${op}/cpu/${impl} ${op}/cuda/${impl} ${op}/torch/${impl})
  endforeach()
endforeach()
foreach(op memory_test all_reduce all_gather reduce_scatter broadcast all_to_all send_recv)
  list(APPEND provided ${op}/torch/torch)
endforeach()
set_property(GLOBAL APPEND_STRING PROPERTY KSWEEP_MODULE_LIST
             "[python/torch_module.py]\nprovides=${provided}\n[python/ksweep/ops/products.py]\n")
set_property(GLOBAL APPEND_STRING PROPERTY KSWEEP_MODULE_LIST
             "[python/ksweep/aten/op.py]\nprovides=aten/cpu/torch;aten/cuda/torch;aten/torch/torch\n")

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR}/python SYMBOLIC)
install(DIRECTORY ./ DESTINATION ${KSWEEP_MODULE_DIR}/python FILES_MATCHING
        PATTERN "*.py" PATTERN "*.ini" PATTERN mypy.ini EXCLUDE PATTERN py.typed PATTERN __pycache__ EXCLUDE PATTERN ".*_cache" EXCLUDE)
