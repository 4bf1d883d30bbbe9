#include "executor/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "model/codec.h"

typedef struct {
    guint32 kind, size;
} Header;

void ks_channel_init(KsChannel *channel, int fd)
{
    *channel = (KsChannel){fd, g_byte_array_new()};
}

void ks_channel_clear(KsChannel *channel)
{
    close(channel->fd);
    g_byte_array_unref(channel->unread);
}

void ks_channel_send(KsChannel *channel, KsChannelKind kind, GVariant *body)
{
    g_autoptr(GBytes) bytes = ks_serialize(body);
    Header header = {kind, g_bytes_get_size(bytes)};
    g_autoptr(GByteArray) frame = g_byte_array_sized_new(sizeof header + header.size);
    g_byte_array_append(frame, (guint8 *)&header, sizeof header);
    g_byte_array_append(frame, g_bytes_get_data(bytes, NULL), header.size);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->sending);
    for (size_t sent = 0; sent < frame->len;) {
        ssize_t count = send(channel->fd, frame->data + sent, frame->len - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return;
        sent += MAX(count, 0);
    }
}

static GVariant *take_message(GByteArray *unread, KsChannelKind *kind)
{
    Header header;
    if (unread->len < sizeof header)
        return NULL;
    memcpy(&header, unread->data, sizeof header);
    if (unread->len - sizeof header < header.size)
        return NULL;
    g_autoptr(GBytes) bytes = g_bytes_new(unread->data + sizeof header, header.size);
    g_byte_array_remove_range(unread, 0, sizeof header + header.size);
    *kind = header.kind;
    return ks_deserialize(bytes);
}

GVariant *ks_channel_receive(KsChannel *channel, double wait_s, KsChannelKind *kind)
{
    struct timespec wait = {(time_t)wait_s, (long)((wait_s - (double)(time_t)wait_s) * 1e9)};
    struct pollfd readable = {channel->fd, POLLIN};
    GVariant *message;
    while (!(message = take_message(channel->unread, kind)) && !channel->closed &&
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
