/* Messages between a rank and its executor: GVariants with their length, over a socket. */
#pragma once

#include <glib.h>

#define KS_CHANNEL_FD 3 /* the executor's end */

/* The first message says what the executor is for. Both start with the plugins' paths.
 * A probe names a backend, and is answered by (what went wrong, devices).
 * A set-up is (backend, uuid, cpus, threads, host memory), and is answered by (). After that,
 * each case is answered by its result. An executor that cannot start answers with a string. */
#define KS_PROBE "(ass)"
#define KS_PROBE_REPLY "(saa{sv})"
#define KS_SETUP "(asssaiix)"

typedef struct {
    int fd;
    GByteArray *unread;
    gboolean closed; /* by the other side */
} KsChannel;

void ks_channel_init(KsChannel *channel, int fd);
void ks_channel_clear(KsChannel *channel);

/* Consumes a floating `message`. A dead peer shows when receiving. */
void ks_channel_send(KsChannel *channel, GVariant *message);

/* The next whole message; NULL after `wait_s`, on a signal, or when the channel has closed. */
GVariant *ks_channel_receive(KsChannel *channel, double wait_s);
