#include "ptx.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
enum { LD, ST, MOV, CVT, CVTA, ADD, SUB, MUL, MAD, AND, OR, XOR, SHL, SHR, SETP, BRA, RET, FMA, OPERATIONS };

static const struct {
    const char *name;
    unsigned operands;
} operations[OPERATIONS] = {
    {"ld", 2}, {"st", 2}, {"mov", 2}, {"cvt", 2}, {"cvta", 2}, {"add", 3}, {"sub", 3}, {"mul", 3},
    {"mad", 4}, {"and", 3}, {"or", 3}, {"xor", 3}, {"shl", 3}, {"shr", 3}, {"setp", 3}, {"bra", 1},
    {"ret", 0}, {"fma", 4},
};
/* clang-format on */

/* The first names of every kernel. */
enum {
    THREAD,
    THREADS,
    BLOCK,
    BLOCKS,
    MULTIPROCESSOR,
};
static const char *const special_registers[] = {"%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x",
                                                "%smid"};

static int name_index(PtxKernel *kernel, const char *name)
{
    for (int i = 0; i < kernel->name_count; i++)
        if (strcmp(kernel->names[i], name) == 0)
            return i;
    if (kernel->name_count == PTX_MAX_NAMES)
        abort();
    snprintf(kernel->names[kernel->name_count], PTX_NAME_SIZE, "%s", name);
    return kernel->name_count++;
}

static PtxOperand parse_operand(PtxKernel *kernel, char *word)
{
    if (strncmp(word, "0f", 2) == 0)
        return (PtxOperand){-1, strtoull(word + 2, NULL, 16)};
    if (isdigit((unsigned char)*word) || *word == '-')
        return (PtxOperand){-1, strtoull(word, NULL, 0)};
    const char *name = strsep(&word, "+");
    return (PtxOperand){name_index(kernel, name), word ? strtoull(word, NULL, 0) : 0};
}

static bool parse_opcode(const char *word, PtxInstruction *instruction)
{
    const char *type = strrchr(word, '.');
    size_t length = strcspn(word, ".");

    snprintf(instruction->text, PTX_NAME_SIZE, "%s", word);
    for (int i = 0; i < OPERATIONS; i++) {
        if (strlen(operations[i].name) != length || strncmp(word, operations[i].name, length) != 0)
            continue;
        instruction->operation = i;
        if (i == BRA || i == RET)
            return true;
        if (i == FMA)
            return strcmp(word, "fma.rn.f32") == 0;
        if (i == LD && strstr(word, ".param"))
            instruction->operation = MOV;
        if (!type || !type[1] || !strchr("usb", type[1]) || strstr(word, ".hi."))
            return false;
        instruction->is_signed = type[1] == 's';
        instruction->bits = (unsigned)atoi(type + 2);
        return instruction->bits == 32 || instruction->bits == 64;
    }
    return false;
}

static bool parse_statement(PtxKernel *kernel, char *statement)
{
    static const char separators[] = " \t\r\n,[]";
    PtxInstruction instruction = {.guard = -1};
    unsigned count = 0;
    char *rest;
    char *word = strtok_r(statement, separators, &rest);

    for (; word && word[strlen(word) - 1] == ':'; word = strtok_r(NULL, separators, &rest)) {
        word[strlen(word) - 1] = '\0';
        kernel->initial_values[name_index(kernel, word)] = kernel->instruction_count;
    }
    if (!word || strcmp(word, ".reg") == 0)
        return true;
    if (*word == '@') {
        instruction.guard_negated = word[1] == '!';
        instruction.guard = name_index(kernel, word + 1 + instruction.guard_negated);
        word = strtok_r(NULL, separators, &rest);
    }
    if (!word || !parse_opcode(word, &instruction))
        return false;
    for (unsigned i = 0; i < 4; i++) {
        word = strtok_r(NULL, separators, &rest);
        instruction.operands[i] = word ? parse_operand(kernel, word) : (PtxOperand){-1, 0};
        count += word != NULL;
    }
    if (count != operations[instruction.operation].operands ||
        (count > 0 && instruction.operands[0].name < 0) ||
        kernel->instruction_count == PTX_MAX_INSTRUCTIONS)
        return false;
    kernel->instructions[kernel->instruction_count++] = instruction;
    return true;
}

static bool parse_header(PtxKernel *kernel, const char *header)
{
    const char *target = strstr(header, ".target");
    const char *entry = strstr(header, ".entry");

    if (!strstr(header, ".version") || !target || !entry ||
        sscanf(target, ".target sm_%u", &kernel->target) != 1 ||
        sscanf(entry, ".entry %47[A-Za-z0-9_$]", kernel->name) != 1)
        return false;
    for (const char *at = strstr(entry, ".param"); at; at = strstr(at + 1, ".param")) {
        char name[PTX_NAME_SIZE];
        unsigned bits;

        if (kernel->parameter_count == PTX_MAX_PARAMETERS ||
            sscanf(at, ".param .%*[usb]%u %47[A-Za-z0-9_$]", &bits, name) != 2 || bits > 64)
            return false;
        kernel->parameter_bits[kernel->parameter_count] = bits;
        kernel->parameters[kernel->parameter_count++] = name_index(kernel, name);
    }
    return true;
}

bool ptx_parse(const char *source, PtxKernel *ret)
{
    char *text = strdup(source);
    char *rest = text;

    memset(ret, 0, sizeof *ret);
    for (size_t i = 0; i < sizeof special_registers / sizeof *special_registers; i++)
        name_index(ret, special_registers[i]);
    for (char *comment = text; (comment = strstr(comment, "//"));)
        memset(comment, ' ', strcspn(comment, "\n"));
    const char *header = strsep(&rest, "{");
    char *body = strsep(&rest, "}");
    bool valid = rest && parse_header(ret, header);
    while (valid && body)
        valid = parse_statement(ret, strsep(&body, ";"));
    free(text);
    return valid;
}

static uint64_t value_of(const PtxInstruction *instruction, unsigned index, const uint64_t *values)
{
    const PtxOperand *operand = &instruction->operands[index];

    return (operand->name < 0 ? 0 : values[operand->name]) + operand->constant;
}

/* Reads a value as the instruction's type. */
static uint64_t typed(const PtxInstruction *instruction, uint64_t value)
{
    if (instruction->bits == 64)
        return value;
    return instruction->is_signed ? (uint64_t)(int32_t)value : (uint32_t)value;
}

static bool compare(const PtxInstruction *instruction, uint64_t a, uint64_t b)
{
    const char *test = instruction->text + strlen("setp.");
    bool less = instruction->is_signed ? (int64_t)a < (int64_t)b : a < b;

    if (test[0] == 'n')
        return a != b;
    if (a == b)
        return test[0] == 'e' || test[1] == 'e';
    return test[0] == (less ? 'l' : 'g');
}

static uint64_t compute(const PtxInstruction *instruction, const uint64_t *values)
{
    uint64_t a = typed(instruction, value_of(instruction, 1, values));
    uint64_t b = typed(instruction, value_of(instruction, 2, values));

    switch (instruction->operation) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
    case MAD:
        return a * b + value_of(instruction, 3, values);
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case SHL:
        return a << (b & 63);
    case SHR:
        return instruction->is_signed ? (uint64_t)((int64_t)a >> (b & 63)) : a >> (b & 63);
    case SETP:
        return compare(instruction, a, b);
    default:
        return a;
    }
}

static uint32_t fused_multiply_add(const PtxInstruction *instruction, const uint64_t *values)
{
    union {
        uint32_t bits;
        float real;
    } terms[4];

    for (unsigned i = 1; i < 4; i++)
        terms[i].bits = (uint32_t)value_of(instruction, i, values);
    terms[0].real = fmaf(terms[1].real, terms[2].real, terms[3].real);
    return terms[0].bits;
}

static bool access_memory(const PtxInstruction *instruction, uint64_t *values, PtxMemory *memory)
{
    bool store = instruction->operation == ST;
    size_t size = instruction->bits / 8;
    void *cell = memory(value_of(instruction, store ? 0 : 1, values), size);
    uint64_t value = store ? value_of(instruction, 1, values) : 0;

    if (!cell)
        return false;
    if (store) {
        memcpy(cell, &value, size);
    } else {
        memcpy(&value, cell, size);
        values[instruction->operands[0].name] = value;
    }
    return true;
}

static bool run_thread(const PtxKernel *kernel, uint64_t *values, PtxMachine *machine)
{
    for (uint64_t next = 0; next < kernel->instruction_count;) {
        const PtxInstruction *instruction = &kernel->instructions[next++];
        int operation = instruction->operation;

        machine->instructions++;
        if (instruction->guard >= 0 &&
            (values[instruction->guard] != 0) == instruction->guard_negated)
            continue;
        if (operation == RET)
            break;
        if (operation == BRA)
            next = value_of(instruction, 0, values);
        else if (operation == FMA)
            values[instruction->operands[0].name] =
                fused_multiply_add(instruction, values) ^
                ((int)values[MULTIPROCESSOR] == machine->faulty_multiprocessor);
        else if (operation != ST && operation != LD)
            values[instruction->operands[0].name] = compute(instruction, values);
        else if (!access_memory(instruction, values, machine->memory))
            return false;
    }
    return true;
}

bool ptx_run(const PtxKernel *kernel, unsigned blocks, unsigned threads, void **arguments,
             PtxMachine *machine)
{
    uint64_t values[PTX_MAX_NAMES];

    for (uint64_t id = 0; id < (uint64_t)blocks * threads; id++) {
        memcpy(values, kernel->initial_values, kernel->name_count * sizeof *values);
        for (unsigned i = 0; i < kernel->parameter_count; i++)
            memcpy(&values[kernel->parameters[i]], arguments[i], kernel->parameter_bits[i] / 8);
        values[THREAD] = id % threads;
        values[THREADS] = threads;
        values[BLOCK] = id / threads;
        values[BLOCKS] = blocks;
        values[MULTIPROCESSOR] = values[BLOCK] % machine->multiprocessors;
        if (!run_thread(kernel, values, machine))
            return false;
    }
    return true;
}
