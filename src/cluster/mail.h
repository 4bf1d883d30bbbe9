/* Messages between ranks. Letters never wait on a peer, who may be dead, and nothing spins:
 * MPI's own waiting would take a core from whoever measures beside it. */
#pragma once

#include <glib.h>
#include <mpi.h>

typedef enum {
    /* to rank 0 */
    KS_MAIL_HELLO, /* why the sender cannot take part, or an empty text */
    KS_MAIL_OFFER, /* this and the next: see fleet.h */
    KS_MAIL_CLAIM,
    KS_MAIL_READY,
    KS_MAIL_RESULT,
    KS_MAIL_ALIVE,    /* with any KS_READINGS */
    KS_MAIL_PROGRESS, /* this and the next: see member.h */
    KS_MAIL_STUCK,
    KS_MAIL_STOP, /* the sender got a signal */
    KS_MAIL_BYE,
    /* from rank 0 */
    KS_MAIL_SURVEY, /* answered by OFFER */
    KS_MAIL_OFFERS, /* answered by CLAIM */
    KS_MAIL_CASE,
    KS_MAIL_START, /* for those that are READY */
    KS_MAIL_COLLECTIVE,
    KS_MAIL_HALT,    /* drop the case in flight, and end the executor */
    KS_MAIL_RELEASE, /* the exit code */
} KsMailKind;

typedef struct {
    KsMailKind kind;
    int sender;
    GVariant *body;
} KsLetter;

void ks_letter_free(KsLetter *letter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsLetter, ks_letter_free)

typedef struct KsMail KsMail;

KsMail *ks_mail_new(void);
void ks_mail_free(KsMail *mail);

/* Consumes a floating `body`, which may be NULL. */
void ks_mail_send(KsMail *mail, int rank, KsMailKind kind, GVariant *body);

/* The next letter that has arrived whole, or NULL. Also moves on what is being sent. */
KsLetter *ks_mail_poll(KsMail *mail);

/* Only moves on what is being sent. */
void ks_mail_push(KsMail *mail);

/* Waits until all that was sent has left. Unlike the rest, this can hang on a dead peer. */
void ks_mail_flush(KsMail *mail);

/* How long to sleep before the next poll: a small part of the time since the last letter. */
double ks_mail_pause_s(const KsMail *mail, double longest_s);
