#include "net/channel.h"

void channel_put(Channel *channel, Block *block)
{
    block->next = NULL;
    pthread_mutex_lock(&channel->lock);
    if (channel->first)
        channel->last->next = block;
    else
        channel->first = block;
    channel->last = block;
    pthread_cond_signal(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}

Block *channel_take(Channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    while (!channel->first && !channel->closed)
        pthread_cond_wait(&channel->changed, &channel->lock);
    Block *block = channel->first;
    if (block)
        channel->first = block->next;
    pthread_mutex_unlock(&channel->lock);
    return block;
}

void channel_close(Channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    channel->closed = true;
    pthread_cond_signal(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}
