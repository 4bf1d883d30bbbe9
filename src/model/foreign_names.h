/* What other libraries and benchmarks call ksweep's ops and types. Each function gives the end of
 * an error message, with the words to write, or NULL for a name that it does not know. */
#pragma once

char *ks_explain_foreign_op(const char *typed);    /* zgemm, hpl */
char *ks_explain_foreign_dtype(const char *typed); /* c128, real*8 */
