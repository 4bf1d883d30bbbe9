#pragma once

/* Gives each thread of a library's OpenMP pool one of the team's cores, unless the environment
 * says how to place them. Two that Linux leaves on one core wait for each other by spinning, and
 * every call then takes a time slice, so steadily that the result looks sound. */
void ks_seat_openmp_threads(int threads);
