add_compile_options(-fopenmp-simd -fno-math-errno)

ksweep_module(cpu
  SOURCES host/backend.c host/cache.c host/copy.c host/elements.c host/layer_norm.c host/module.c
          host/sensors.c host/sysfs.c host/wait.c team.c ../ops/inputs.c
  LIBRARIES Threads::Threads
  PROVIDES cpu wait/cpu/spin wait/cpu/sleep copy/cpu/stream layer_norm/cpu/simd)
