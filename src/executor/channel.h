/* Messages between a rank and its executor: GVariants with their kind and length, over a socket. */
#pragma once

#include <glib.h>

#define KS_CHANNEL_FD 3 /* the executor's end */

/* The first message, a probe or a set-up, says what the executor is for. */
typedef enum {
    /* to the executor */
    KS_CHANNEL_PROBE, /* (plugins, backend) */
    KS_CHANNEL_SETUP, /* (plugins, backend, uuid, cpus, threads, host memory) */
    KS_CHANNEL_CASE,
    KS_CHANNEL_STEP_DONE, /* answers STEP, with its bytes */
    KS_CHANNEL_START,     /* answers READY */
    /* from it */
    KS_CHANNEL_DEVICES,   /* (what went wrong, devices) */
    KS_CHANNEL_BROKEN,    /* why it cannot start */
    KS_CHANNEL_PROGRESS,  /* the device is open, or a long load goes on as asked */
    KS_CHANNEL_READY,     /* a case with neighbours=same is warm, and waits */
    KS_CHANNEL_STEP,      /* an exchange with the other members */
    KS_CHANNEL_READING,   /* at any time */
    KS_CHANNEL_DISTURBED, /* in place of a result: why the timing would be false */
    KS_CHANNEL_RESULT,
} KsChannelKind;

/* (the root of a broadcast, or KS_MAXIMUM of some doubles; the bytes; and the failure that the
 * member is about to tell the others of, or an empty text) */
#define KS_STEP "(i@ays)"
#define KS_MAXIMUM (-1)

/* (a row with no outcome; the number of a collective's member, or -1) */
#define KS_CASE "(@a{sv}i)"

#define KS_PROBE_ANSWER "(saa{sv})"

typedef struct {
    int fd;
    GByteArray *unread;
    gboolean closed; /* by the other side */
    GMutex sending;
} KsChannel;

void ks_channel_init(KsChannel *channel, int fd);
void ks_channel_clear(KsChannel *channel);

/* From any thread. Consumes a floating `body`, which may be NULL. A dead peer shows when receiving.
 */
void ks_channel_send(KsChannel *channel, KsChannelKind kind, GVariant *body);

/* The next message's body; NULL after `wait_s`, on a signal, or when the channel has closed. */
GVariant *ks_channel_receive(KsChannel *channel, double wait_s, KsChannelKind *kind);
