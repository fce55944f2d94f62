/*
 * An interpreter for one PTX kernel in one dimension. It has fma.rn.f32, and for integers
 * ld, st, mov, cvt, cvta, add, sub, mul, mad, and, or, xor, shl, shr, setp, bra and ret.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum {
    PTX_NAME_SIZE = 48,
    PTX_MAX_PARAMETERS = 8,
    PTX_MAX_NAMES = 128,
    PTX_MAX_INSTRUCTIONS = 128,
};

/* Its value is that of a register, parameter or label, if it names one, plus a constant. */
typedef struct PtxOperand {
    int name; /* index into PtxKernel.names, or -1 */
    uint64_t constant;
} PtxOperand;

typedef struct PtxInstruction {
    char text[PTX_NAME_SIZE]; /* as in "mul.wide.u32" */
    int operation;
    unsigned bits;
    bool is_signed;
    int guard; /* a predicate's index into PtxKernel.names, or -1 */
    bool guard_negated;
    PtxOperand operands[4];
} PtxInstruction;

typedef struct PtxKernel {
    char name[PTX_NAME_SIZE];
    unsigned target; /* 75 for sm_75 */
    int parameters[PTX_MAX_PARAMETERS];
    unsigned parameter_bits[PTX_MAX_PARAMETERS];
    unsigned parameter_count;
    char names[PTX_MAX_NAMES][PTX_NAME_SIZE];
    uint64_t initial_values[PTX_MAX_NAMES];
    int name_count;
    PtxInstruction instructions[PTX_MAX_INSTRUCTIONS];
    unsigned instruction_count;
} PtxKernel;

/* Returns the host's copy of device memory, or NULL if the range is not allocated. */
typedef void *PtxMemory(uint64_t address, size_t size);

/* Fails on anything outside the subset. */
bool ptx_parse(const char *source, PtxKernel *ret);

typedef struct PtxMachine {
    PtxMemory *memory;
    unsigned multiprocessors;
    int faulty_multiprocessor; /* gets the last bit of a float wrong; or -1 */
    uint64_t instructions;     /* counts those that have run */
} PtxMachine;

/* Runs every thread in turn. Fails on an access outside allocated memory. */
bool ptx_run(const PtxKernel *kernel, unsigned blocks, unsigned threads, void **arguments,
             PtxMachine *machine);

#pragma GCC visibility pop
