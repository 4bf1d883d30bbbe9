/* Messages between ranks. Sending never waits on a peer, who may be dead, and nothing spins:
 * MPI's own waiting would take a core from whoever measures beside it. */
#pragma once

#include <glib.h>
#include <mpi.h>

typedef enum {
    /* to rank 0 */
    KS_MESSAGE_HELLO,     /* why the sender cannot take part, or an empty text */
    KS_MESSAGE_RESOURCES, /* this and the next: see discovery.h */
    KS_MESSAGE_ASSIGNED,
    KS_MESSAGE_READY,
    KS_MESSAGE_RESULT,
    KS_MESSAGE_HEARTBEAT, /* with any KS_READINGS */
    KS_MESSAGE_PROGRESS,  /* this and the next: see member.h */
    KS_MESSAGE_STUCK,
    KS_MESSAGE_STOP,   /* the sender got a signal */
    KS_MESSAGE_HALTED, /* answers HALT, with any KS_READINGS */
    KS_MESSAGE_BYE,
    /* from rank 0 */
    KS_MESSAGE_DISCOVER,       /* answered by RESOURCES */
    KS_MESSAGE_HOST_RESOURCES, /* answered by ASSIGNED */
    KS_MESSAGE_CASE,
    KS_MESSAGE_START, /* for those that are READY */
    KS_MESSAGE_COLLECTIVE,
    KS_MESSAGE_HALT,    /* drop the case in flight, and end the executor */
    KS_MESSAGE_RELEASE, /* the exit code */
} KsMessageKind;

typedef struct {
    KsMessageKind kind;
    int sender;
    GVariant *body;
} KsMessage;

void ks_message_free(KsMessage *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsMessage, ks_message_free)

typedef struct KsMessages KsMessages;

KsMessages *ks_messages_new(void);
void ks_messages_free(KsMessages *messages);

/* Consumes a floating `body`, which may be NULL. */
void ks_messages_send(KsMessages *messages, int rank, KsMessageKind kind, GVariant *body);

/* The next message that has arrived whole, or NULL; each sender's come in order. Also moves on what
 * is being sent. */
KsMessage *ks_messages_poll(KsMessages *messages);

/* Only moves on what is being sent. */
void ks_messages_push(KsMessages *messages);

/* Waits until all that was sent has left. Unlike the rest, this can hang on a dead peer. */
void ks_messages_flush(KsMessages *messages);

/* How long to sleep before the next poll: a small part of the time since the last message. */
double ks_messages_pause_s(const KsMessages *messages, double longest_s);
