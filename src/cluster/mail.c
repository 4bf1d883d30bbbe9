#include "cluster/mail.h"

#include "model/clock.h"
#include "model/codec.h"

#define SHORTEST_PAUSE_S 30e-6
#define PAUSE_PER_QUIET 0.0625
#define WAIT_PAUSE_S 5e-3

typedef struct {
    MPI_Request request;
    MPI_Status status;
    GBytes *bytes;
} Transfer;

struct KsMail {
    MPI_Comm comm;             /* its own, since it receives any tag */
    GQueue sending, receiving; /* of Transfer */
    double busy_at_s;
};

static void transfer_free(void *data)
{
    Transfer *transfer = data;
    g_bytes_unref(transfer->bytes);
    g_free(transfer);
}

void ks_letter_free(KsLetter *letter)
{
    g_variant_unref(letter->body);
    g_free(letter);
}

KsMail *ks_mail_new(void)
{
    KsMail *mail = g_new0(KsMail, 1);
    MPI_Comm_dup(MPI_COMM_WORLD, &mail->comm);
    return mail;
}

void ks_mail_free(KsMail *mail)
{
    g_queue_clear_full(&mail->sending, transfer_free);
    g_queue_clear_full(&mail->receiving, transfer_free);
    g_free(mail);
}

void ks_mail_send(KsMail *mail, int rank, KsMailKind kind, GVariant *body)
{
    Transfer *transfer = g_new(Transfer, 1);
    transfer->bytes = ks_serialize(body);
    MPI_Isend(g_bytes_get_data(transfer->bytes, NULL), (int)g_bytes_get_size(transfer->bytes),
              MPI_BYTE, rank, kind, mail->comm, &transfer->request);
    g_queue_push_tail(&mail->sending, transfer);
    if (kind != KS_MAIL_ALIVE)
        mail->busy_at_s = ks_now_s();
}

static Transfer *pop_finished(GQueue *transfers)
{
    for (GList *link = transfers->head; link; link = link->next) {
        Transfer *transfer = link->data;
        int finished = 0;
        MPI_Test(&transfer->request, &finished, MPI_STATUS_IGNORE);
        if (finished) {
            g_queue_delete_link(transfers, link);
            return transfer;
        }
    }
    return NULL;
}

static gboolean begin_receiving(KsMail *mail)
{
    int found = 0, size = 0;
    MPI_Message message;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, mail->comm, &found, &message, &status);
    if (!found)
        return FALSE;
    MPI_Get_count(&status, MPI_BYTE, &size);
    void *data = g_malloc(size);
    Transfer *transfer = g_new(Transfer, 1);
    *transfer = (Transfer){.status = status, .bytes = g_bytes_new_take(data, size)};
    MPI_Imrecv(data, size, MPI_BYTE, &message, &transfer->request);
    g_queue_push_tail(&mail->receiving, transfer);
    return TRUE;
}

void ks_mail_push(KsMail *mail)
{
    for (Transfer *sent; (sent = pop_finished(&mail->sending));)
        transfer_free(sent);
}

KsLetter *ks_mail_poll(KsMail *mail)
{
    ks_mail_push(mail);
    /* A probe that finds nothing is what makes Open MPI look at the network. */
    if (!begin_receiving(mail))
        begin_receiving(mail);
    Transfer *transfer = pop_finished(&mail->receiving);
    if (!transfer)
        return NULL;
    KsLetter *letter = g_new(KsLetter, 1);
    *letter = (KsLetter){transfer->status.MPI_TAG, transfer->status.MPI_SOURCE,
                         ks_deserialize(transfer->bytes)};
    transfer_free(transfer);
    if (letter->kind != KS_MAIL_ALIVE)
        mail->busy_at_s = ks_now_s();
    return letter;
}

double ks_mail_pause_s(const KsMail *mail, double longest_s)
{
    return CLAMP((ks_now_s() - mail->busy_at_s) * PAUSE_PER_QUIET, SHORTEST_PAUSE_S, longest_s);
}

void ks_mail_flush(KsMail *mail)
{
    for (ks_mail_push(mail); mail->sending.length > 0; ks_mail_push(mail))
        ks_sleep_s(ks_mail_pause_s(mail, WAIT_PAUSE_S));
}
