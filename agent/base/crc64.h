/* CRC-64/NVME, which S3 gives an object by default. ISA-L has it only from release 2.31. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* crc is that of the bytes before these: 0 for none. */
uint64_t crc64_add(uint64_t crc, const void *data, size_t size);
/* The CRC of two runs of bytes in a row, from that of each. */
uint64_t crc64_join(uint64_t first, uint64_t second, uint64_t second_size);
