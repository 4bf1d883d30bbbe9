/* Lets HDF5 write to a descriptor without ever seeing a write fail. HDF5 cannot close a file after
 * that, and crashes later; ksweep must go on. */
#pragma once

#include <hdf5.h>

typedef struct {
    int fd;
    int failure; /* the errno of the first write that failed; nothing is written after it */
} KsOutput;

/* Makes the file access list `access` write to `output`, which must outlive the file. */
herr_t ks_h5_use_output(hid_t access, KsOutput *output);
