#include "executor/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

void ks_channel_init(KsChannel *channel, int fd)
{
    *channel = (KsChannel){fd, g_byte_array_new()};
}

void ks_channel_clear(KsChannel *channel)
{
    close(channel->fd);
    g_byte_array_unref(channel->unread);
}

void ks_channel_send(KsChannel *channel, GVariant *message)
{
    g_autoptr(GVariant) boxed = g_variant_ref_sink(g_variant_new_variant(message));
    guint64 size = g_variant_get_size(boxed);
    g_autofree guint64 *frame = g_malloc(sizeof size + size);
    frame[0] = size;
    g_variant_store(boxed, &frame[1]);
    for (size_t sent = 0; sent < sizeof size + size;) {
        ssize_t count =
            send(channel->fd, (char *)frame + sent, sizeof size + size - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return;
        sent += MAX(count, 0);
    }
}

static GVariant *take_message(GByteArray *unread)
{
    guint64 size = 0;
    if (unread->len < sizeof size)
        return NULL;
    memcpy(&size, unread->data, sizeof size);
    if (unread->len - sizeof size < size)
        return NULL;
    g_autoptr(GBytes) bytes = g_bytes_new(unread->data + sizeof size, size);
    g_byte_array_remove_range(unread, 0, sizeof size + size);
    g_autoptr(GVariant) boxed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARIANT, bytes, TRUE));
    return g_variant_get_variant(boxed);
}

GVariant *ks_channel_receive(KsChannel *channel, double wait_s)
{
    struct timespec wait = {(time_t)wait_s, (long)((wait_s - (double)(time_t)wait_s) * 1e9)};
    struct pollfd readable = {channel->fd, POLLIN};
    GVariant *message;
    while (!(message = take_message(channel->unread)) && !channel->closed &&
           ppoll(&readable, 1, &wait, NULL) > 0) {
        guint8 buffer[65536];
        ssize_t count = read(channel->fd, buffer, sizeof buffer);
        if (count > 0)
            g_byte_array_append(channel->unread, buffer, count);
        else
            channel->closed = count == 0 || errno != EINTR;
    }
    return message;
}
