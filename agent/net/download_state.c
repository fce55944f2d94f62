#include "net/download_state.h"

#include <sys/param.h>

bool download_is_over(const Download *download)
{
    return download->error.code < 0 || download->transfer->stop;
}

void download_turn_to(Download *download, size_t place)
{
    const Source *source = &download->transfer->source;
    const char *name = source->host(source->context, place);
    Downloader *downloader = download->transfer->downloader;
    HostPace **host = &downloader->hosts;
    while (*host && !text_equal((*host)->name, name))
        host = &(*host)->next;
    if (!*host) {
        *host = xmalloc(sizeof(HostPace));
        **host = (HostPace){xstrdup(name), .pace = pace_new(downloader->connection_count)};
    }
    download->place = place;
    download->pace = &(*host)->pace;
    free(TAKE(download->location));
}

Block *blocks_take_first(Block **list)
{
    Block *block = *list;
    *list = block->next;
    return block;
}

static void insert_in_order(Block **list, Block *block)
{
    while (*list && (*list)->offset < block->offset)
        list = &(*list)->next;
    block->next = *list;
    *list = block;
}

Range *download_assign_range(Download *download)
{
    Downloader *downloader = download->transfer->downloader;
    Range *range = (Range *)blocks_take_first(&downloader->spare);
    size_t size = MIN((size_t)(download->size - download->assigned), downloader->block_size);
    *range = (Range){.block = {range->block.data, size, .offset = download->assigned}};
    download->assigned += (int64_t)size;
    downloader->spare_count--;
    download->blocks_held++;
    download->transfer->blocks_held++;
    return range;
}

void download_give_back(Download *download, Block *block)
{
    Downloader *downloader = download->transfer->downloader;
    block->next = downloader->spare;
    downloader->spare = block;
    downloader->spare_count++;
    download->blocks_held--;
    download->transfer->blocks_held--;
    pthread_cond_broadcast(&downloader->has_spare);
}

void download_deliver(Download *download, Block *block)
{
    insert_in_order(&download->early, block);
    while (download->early && download->early->offset == download->delivered) {
        download->delivered += (int64_t)download->early->size;
        channel_put(download->output, blocks_take_first(&download->early));
    }
}

void download_put_off(Download *download, Range *range)
{
    insert_in_order(&download->unfinished, &range->block);
}

void download_close_if_ended(Download *download)
{
    if (!download->output || download->connections > 0 ||
        (download->delivered < download->size && !download_is_over(download)))
        return;
    while (download->early)
        download_give_back(download, blocks_take_first(&download->early));
    while (download->unfinished)
        download_give_back(download, blocks_take_first(&download->unfinished));
    channel_close(TAKE(download->output));
}
