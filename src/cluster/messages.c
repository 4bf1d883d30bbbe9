#include "cluster/messages.h"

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

struct KsMessages {
    MPI_Comm comm;         /* its own, since it receives any tag */
    GQueue receiving;      /* Transfer */
    GArray *sends;         /* MPI_Request */
    GPtrArray *sent_bytes; /* of each */
    double busy_at_s;
};

static void transfer_free(void *data)
{
    Transfer *transfer = data;
    g_bytes_unref(transfer->bytes);
    g_free(transfer);
}

void ks_message_free(KsMessage *message)
{
    g_variant_unref(message->body);
    g_free(message);
}

KsMessages *ks_messages_new(void)
{
    KsMessages *messages = g_new0(KsMessages, 1);
    MPI_Comm_dup(MPI_COMM_WORLD, &messages->comm);
    messages->sends = g_array_new(FALSE, FALSE, sizeof(MPI_Request));
    messages->sent_bytes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return messages;
}

void ks_messages_free(KsMessages *messages)
{
    g_array_unref(messages->sends);
    g_ptr_array_unref(messages->sent_bytes);
    g_queue_clear_full(&messages->receiving, transfer_free);
    g_free(messages);
}

void ks_messages_send(KsMessages *messages, int rank, KsMessageKind kind, GVariant *body)
{
    GBytes *bytes = ks_serialize(body);
    g_ptr_array_add(messages->sent_bytes, bytes);
    GArray *sends = g_array_set_size(messages->sends, messages->sent_bytes->len);
    MPI_Isend(g_bytes_get_data(bytes, NULL), (int)g_bytes_get_size(bytes), MPI_BYTE, rank, kind,
              messages->comm, &g_array_index(sends, MPI_Request, sends->len - 1));
    if (kind != KS_MESSAGE_HEARTBEAT)
        messages->busy_at_s = ks_now_s();
}

static gboolean has_earlier_from_its_sender(const GList *link)
{
    int sender = ((const Transfer *)link->data)->status.MPI_SOURCE;
    while ((link = link->prev))
        if (((const Transfer *)link->data)->status.MPI_SOURCE == sender)
            return TRUE;
    return FALSE;
}

/* A small message can arrive whole before a large one that was sent earlier. */
static Transfer *pop_finished(GQueue *transfers)
{
    for (GList *link = transfers->head; link; link = link->next) {
        Transfer *transfer = link->data;
        int finished = 0;
        MPI_Test(&transfer->request, &finished, MPI_STATUS_IGNORE);
        if (finished && !has_earlier_from_its_sender(link)) {
            g_queue_delete_link(transfers, link);
            return transfer;
        }
    }
    return NULL;
}

static gboolean begin_receiving(KsMessages *messages)
{
    int found = 0, size = 0;
    MPI_Message message;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, messages->comm, &found, &message, &status);
    if (!found)
        return FALSE;
    MPI_Get_count(&status, MPI_BYTE, &size);
    void *data = g_malloc(size);
    Transfer *transfer = KS_NEW(Transfer, .status = status, .bytes = g_bytes_new_take(data, size));
    MPI_Imrecv(data, size, MPI_BYTE, &message, &transfer->request);
    g_queue_push_tail(&messages->receiving, transfer);
    return TRUE;
}

/* One call for them all, since each call may look at the network and give up the core. */
void ks_messages_push(KsMessages *messages)
{
    GArray *sends = messages->sends;
    int count = 0;
    g_autofree int *finished = g_new(int, sends->len);
    g_autofree MPI_Status *statuses = g_new(MPI_Status, sends->len);
    if (sends->len > 0)
        MPI_Testsome((int)sends->len, (MPI_Request *)sends->data, &count, finished, statuses);
    for (guint i = sends->len; count > 0 && i-- > 0;) {
        if (g_array_index(sends, MPI_Request, i) == MPI_REQUEST_NULL) {
            g_array_remove_index_fast(sends, i);
            g_ptr_array_remove_index_fast(messages->sent_bytes, i);
        }
    }
}

KsMessage *ks_messages_poll(KsMessages *messages)
{
    ks_messages_push(messages);
    /* A probe that finds nothing is what makes Open MPI look at the network. */
    if (!begin_receiving(messages))
        begin_receiving(messages);
    Transfer *transfer = pop_finished(&messages->receiving);
    if (!transfer)
        return NULL;
    KsMessage *message = KS_NEW(KsMessage, transfer->status.MPI_TAG, transfer->status.MPI_SOURCE,
                                ks_deserialize(transfer->bytes));
    transfer_free(transfer);
    if (message->kind != KS_MESSAGE_HEARTBEAT)
        messages->busy_at_s = ks_now_s();
    return message;
}

double ks_messages_pause_s(const KsMessages *messages, double longest_s)
{
    return CLAMP((ks_now_s() - messages->busy_at_s) * PAUSE_PER_QUIET, SHORTEST_PAUSE_S, longest_s);
}

void ks_messages_flush(KsMessages *messages)
{
    for (ks_messages_push(messages); messages->sends->len > 0; ks_messages_push(messages))
        ks_sleep_s(ks_messages_pause_s(messages, WAIT_PAUSE_S));
}
