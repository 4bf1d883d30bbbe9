/* An op that Python declares, as the plain data from which any process describes its cases. Private
 * to the registry. It is a group of a description, which kernels/python/ksweep/describing.py writes
 * once it has checked the declaration:
 *
 *   [op swiglu]
 *   help=its first line of documentation
 *   dtypes=f32;bf16
 *   param.rows=axis                      or a type and a default, as an option has them
 *   operand.0=activation;;rows;2*n=2 n * its role, its type if it has its own, and its axes
 *   operand.1=output;complex f32;part=2  a complex one's last axis holds the two parts
 *   flops=4 rows *                       in postfix, as an axis is after its text
 *   bytes=...                            optional
 */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

/* Completes an op that has its `params`. `owner` gets the memory, to free with g_free(). */
void ks_signature_read(ks_op *op, GKeyFile *description, const char *group, GPtrArray *owner);
