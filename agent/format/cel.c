#include "format/cel.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"

typedef enum Type {
    TYPE_INT,
    TYPE_UINT,
    TYPE_DOUBLE,
    TYPE_BOOL,
} Type;

/* A fault is a value, as in CEL: it counts only if the branch that holds it is taken. */
typedef struct Value {
    Type type;
    int64_t whole; /* for all but a double */
    double real;
    const char *fault;
} Value;

typedef struct Parser {
    const char *text;
    const char *at;
    const CelVariable *variables;
    size_t variable_count;
    int depth;
    bool failed;
    Error *err;
} Parser;

static const char *const type_names[] = {"int", "uint", "double", "bool"};

/* From the loosest to the tightest. A longer operator stands before its prefix. */
static const char *const operators[][7] = {
    {"||"}, {"&&"}, {"==", "!=", "<=", ">=", "<", ">"}, {"+", "-"}, {"*", "/", "%"},
};
enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_COMPARE
};

static Value parse_expression(Parser *p);

static Value fail(Parser *p, int code, const char *what)
{
    if (!p->failed)
        (void)error_set(p->err, code, "%s at character %td", what, p->at - p->text + 1);
    p->failed = true;
    return (Value){0};
}

static void skip_blanks(Parser *p)
{
    p->at += strspn(p->at, " \t\r\n\f");
    while (text_after(p->at, "//")) {
        p->at += strcspn(p->at, "\n");
        p->at += strspn(p->at, " \t\r\n\f");
    }
}

static bool accept_token(Parser *p, const char *token)
{
    skip_blanks(p);
    const char *rest = p->failed ? NULL : text_after(p->at, token);
    if (rest)
        p->at = rest;
    return rest != NULL;
}

static Value convert(Parser *p, Value value, Type type)
{
    if (value.type == type)
        return value;
    if (value.type == TYPE_BOOL)
        return fail(p, -EINVAL, "a bool stands where a number belongs");

    Value result = {.type = type, .whole = value.whole, .fault = value.fault};
    if (type == TYPE_DOUBLE)
        result.real = (double)value.whole;
    else if (value.type == TYPE_DOUBLE && fabs(value.real) < 0x1p63)
        result.whole = (int64_t)value.real;
    else if (value.type == TYPE_DOUBLE)
        result.fault = "overflows";
    if (type == TYPE_UINT && result.whole < 0)
        result.fault = "overflows";
    return result;
}

static Value parse_number(Parser *p)
{
    bool hex = text_after(p->at, "0x") != NULL;
    char *whole_end = NULL;
    char *real_end = NULL;
    Value value = {.real = strtod(p->at, &real_end)};

    errno = 0;
    value.whole = strtoll(p->at, &whole_end, hex ? 16 : 10);
    if (!hex && real_end > whole_end && real_end[-1] != '.') {
        p->at = real_end;
        value.type = TYPE_DOUBLE;
        return value;
    }
    if (errno == ERANGE)
        return fail(p, -EINVAL, "the number is too large");
    p->at = whole_end;
    if (*p->at == 'u' || *p->at == 'U') {
        p->at++;
        value.type = TYPE_UINT;
    }
    return value;
}

static Value parse_until_parenthesis(Parser *p)
{
    Value value = parse_expression(p);
    return accept_token(p, ")") ? value : fail(p, -EINVAL, "a ')' is missing");
}

static Value parse_name(Parser *p)
{
    const char *start = p->at;
    while (isalnum((unsigned char)*p->at) || *p->at == '_')
        p->at++;
    AUTO_FREE char *name = xstrndup(start, (size_t)(p->at - start));

    if (text_equal(name, "true") || text_equal(name, "false"))
        return (Value){.type = TYPE_BOOL, .whole = name[0] == 't'};
    for (size_t i = 0; i < p->variable_count; i++) {
        if (text_equal(name, p->variables[i].name))
            return (Value){.whole = p->variables[i].value};
    }
    for (Type type = TYPE_INT; type < TYPE_BOOL; type++) {
        if (text_equal(name, type_names[type]) && accept_token(p, "("))
            return convert(p, parse_until_parenthesis(p), type);
    }

    p->at = start;
    if (text_equal(name, "string") || text_equal(name, "size") || text_equal(name, "dyn"))
        return fail(p, -ENOTSUP, "the only functions built are int, uint and double, not the one");
    AUTO_FREE char *what = xasprintf("CEL knows no '%.40s'", name);
    return fail(p, -EINVAL, what);
}

static Value parse_primary(Parser *p)
{
    if (accept_token(p, "("))
        return parse_until_parenthesis(p);
    unsigned char first = (unsigned char)p->at[0];
    if (isdigit(first) || (first == '.' && isdigit((unsigned char)p->at[1])))
        return parse_number(p);
    if (isalpha(first) || first == '_')
        return parse_name(p);
    if (first && strchr("\"'[{", first))
        return fail(p, -ENOTSUP, "strings, lists and maps are not built, and one starts");
    return fail(p, -EINVAL, "a value is missing");
}

static Value parse_unary(Parser *p)
{
    int negations = 0;
    int minuses = 0;
    while (accept_token(p, "!"))
        negations++;
    while (negations == 0 && accept_token(p, "-"))
        minuses++;

    Value value = parse_primary(p);
    if (negations % 2 == 1) {
        if (value.type != TYPE_BOOL)
            return fail(p, -EINVAL, "'!' needs a bool");
        value.whole = !value.whole;
    }
    if (minuses % 2 == 1) {
        if (value.type != TYPE_INT && value.type != TYPE_DOUBLE)
            return fail(p, -EINVAL, "'-' needs an int or a double");
        value.real = -value.real;
        if (value.type == TYPE_INT && __builtin_sub_overflow(0, value.whole, &value.whole))
            value.fault = "overflows";
    }
    return value;
}

static Value combine_bools(Value left, Value right, bool deciding)
{
    if (!left.fault && left.whole == deciding)
        return left;
    if (!right.fault && right.whole == deciding)
        return right;
    return left.fault ? left : right;
}

static bool compare(const char *op, Value left, Value right)
{
    bool real = left.type == TYPE_DOUBLE;
    bool less = real ? left.real < right.real : left.whole < right.whole;
    bool more = real ? left.real > right.real : left.whole > right.whole;
    bool same = real ? left.real == right.real : left.whole == right.whole;

    if (op[0] == '!')
        return !same;
    return (op[0] == '<' && less) || (op[0] == '>' && more) || (op[1] == '=' && same);
}

static double calculate_real(char op, double a, double b)
{
    if (op == '+' || op == '-')
        return op == '+' ? a + b : a - b;
    return op == '*' ? a * b : a / b;
}

/* Returns the fault, if there is one. */
static const char *calculate_whole(char op, int64_t a, int64_t b, int64_t *ret)
{
    if (op == '+')
        return __builtin_add_overflow(a, b, ret) ? "overflows" : NULL;
    if (op == '-')
        return __builtin_sub_overflow(a, b, ret) ? "overflows" : NULL;
    if (op == '*')
        return __builtin_mul_overflow(a, b, ret) ? "overflows" : NULL;
    if (b == 0)
        return "divides by zero";
    if (a == INT64_MIN && b == -1)
        return "overflows";
    *ret = op == '/' ? a / b : a % b;
    return NULL;
}

static Value apply(Parser *p, size_t level, const char *op, Value left, Value right)
{
    bool logical = level <= LEVEL_AND;
    if (left.type != right.type || (op[0] == '%' && left.type == TYPE_DOUBLE) ||
        (level != LEVEL_COMPARE && logical != (left.type == TYPE_BOOL))) {
        AUTO_FREE char *what = xasprintf("CEL has no %s %s %s, which ends", type_names[left.type],
                                         op, type_names[right.type]);
        return fail(p, -EINVAL, what);
    }
    if (logical)
        return combine_bools(left, right, level == LEVEL_OR);

    Value result = {.type = left.type, .fault = left.fault ? left.fault : right.fault};
    if (level == LEVEL_COMPARE) {
        result.type = TYPE_BOOL;
        result.whole = compare(op, left, right);
    } else if (left.type == TYPE_DOUBLE) {
        result.real = calculate_real(op[0], left.real, right.real);
    } else if (!result.fault) {
        result.fault = calculate_whole(op[0], left.whole, right.whole, &result.whole);
        if (result.type == TYPE_UINT && result.whole < 0)
            result.fault = "overflows";
    }
    return result;
}

static Value parse_binary(Parser *p, size_t level)
{
    if (level == ARRAY_SIZE(operators))
        return parse_unary(p);

    Value left = parse_binary(p, level + 1);
    for (;;) {
        const char *const *op = operators[level];
        while (*op && !accept_token(p, *op))
            op++;
        if (!*op)
            return left;
        Value right = parse_binary(p, level + 1);
        left = apply(p, level, *op, left, right);
    }
}

static Value parse_branches(Parser *p, Value condition)
{
    if (condition.type != TYPE_BOOL)
        return fail(p, -EINVAL, "a bool must stand before the '?'");
    Value yes = parse_binary(p, LEVEL_OR);
    if (!accept_token(p, ":"))
        return fail(p, -EINVAL, "a ':' is missing");
    Value no = parse_expression(p);
    if (yes.type != no.type)
        return fail(p, -EINVAL, "the branches have different types, and end");

    Value result = condition.whole ? yes : no;
    if (condition.fault)
        result.fault = condition.fault;
    return result;
}

static Value parse_expression(Parser *p)
{
    if (p->depth == CEL_DEPTH_LIMIT)
        return fail(p, -EINVAL, "it is nested too deeply");
    p->depth++;
    Value value = parse_binary(p, LEVEL_OR);
    if (accept_token(p, "?"))
        value = parse_branches(p, value);
    p->depth--;
    return value;
}

int cel_evaluate_int(const char *expression, const CelVariable *variables, size_t count,
                     int64_t *ret, Error *err)
{
    if (strlen(expression) > CEL_LENGTH_LIMIT)
        return error_set(err, -EINVAL, "it is longer than %d bytes", CEL_LENGTH_LIMIT);

    Parser p = {expression, expression, variables, count, .err = err};
    Value value = parse_expression(&p);
    skip_blanks(&p);
    if (*p.at)
        (void)fail(&p, -EINVAL, "an operator is missing");
    if (p.failed)
        return error_code(err);

    /* The conversion that follows evaluation takes a bool, although int() does not. */
    if (value.type != TYPE_BOOL)
        value = convert(&p, value, TYPE_INT);
    if (value.fault)
        return error_set(err, -EINVAL, "it %s", value.fault);
    *ret = value.whole;
    return 0;
}
