"""Finds in the C source the words in which a node reports a failure."""
import re
from pathlib import Path

TOKEN = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'|\w+|\S', re.S)
CONVERSION = re.compile(r"%[-0-9.*]*(?:ll|[lzt])?[a-z]")
GAP = "…"

# Each function that takes a message: the argument that holds it, and what it adds after it.
REPORTERS = {
    "error_set": (2, ""), "error_errno": (2, ": %s"), "error_wrap": (1, ": %s"),
    "nvml_error": (3, ": %s"), "bus_failure": (3, ": %s"), "file_failure": (2, " %s: %s"),
    "layer_path_error": (2, " %s: %s"), "failure": (1, " %s: %s"), "found": (3, ""),
    "diagnostics_add": (5, ""), "log_console": (0, ""), "warning_publish": (1, ""),
    "warning_record": (1, ""), "diagnostics_add_sentence": (3, ""), "verdict_add_sentence": (1, ""),
    "result_fail": (2, ""), "result_warn": (2, "")}
# Each function that takes a code, and the argument that holds it.
CODE_TAKERS = {"diagnostics_add": 2, "merge_error": 2, "field_error": 2, "refuse": 1, "found": 1,
               "warning_publish": 0, "warning_record": 0, "diagnostics_add_sentence": 2, "verdict_set": 3,
               "verdict_add_cause": 1, "situation_add_ailment": 1}
# Files whose codes reach those functions by a variable, and what stands before such a code.
CODE_TABLES = {"diagnose/join.c": r"return ", "diagnose/user_data.c": r"SEVERITY_WARNING, ",
               "serve/vitals.c": r"\[VITAL_\w+\] = \{[^,}]+, "}
# These pass on a message that was made elsewhere, or that of another program.
RELAYS = {
    "add_steps", "add_verdict", "aws_call", "check_cluster", "configure_toolkit", "console_tell_failure",
    "describe_ready", "diagnose", "diagnostics_add_copy",
    "examine", "fail_with", "gpu_device_from_json", "hosts_load",
    "http_error", "join_diagnose", "json_read_file", "json_to_error", "judge_gate", "load", "presentable",
    "queue_job", "tell_console", "verdict_add_cause", "verdict_from_json", "warnings_read"}
# What these say is about the userData or a command's arguments.
ABOUT_INPUT = re.compile(r"config/|generate/|main\.c|cli/(?!doctor|bootstrap|install)"
                         r"|format/(cel|toml|yaml)|catalog/eni_limits|types/(facts|image_ref)")


class Source:
    def __init__(self, path, macros):
        self.tokens = [each for each in TOKEN.findall(
            re.sub(r"(?m)^#(.*\\\n)*.*", "", path.read_text())) if not each.startswith("/*")]
        self.macros = macros

    def calls(self):
        """Each call's enclosing function, its name, and the tokens of each argument."""
        depth, function = 0, None
        for at, (token, following) in enumerate(zip(self.tokens, self.tokens[1:])):
            depth += (token == "{") - (token == "}")
            if following != "(" or not token.isidentifier():
                continue
            if depth == 0:
                function = token
            else:
                yield function, token, self.arguments(at + 2)

    def causes(self):
        """The message of each Error that is written out, as `(Error){.message = "..."}`."""
        for at in range(len(self.tokens)):
            if self.tokens[at:at + 3] == [".", "message", "="] and self.tokens[at + 3].startswith('"'):
                yield from self.texts(self.arguments(at + 3)[0])

    def arguments(self, start):
        depth, found = 0, [[]]
        for token in self.tokens[start:]:
            depth += (token in "([{") - (token in ")]}")
            if depth < 0:
                return found
            if (token, depth) == (",", 0):
                found.append([])
            else:
                found[-1].append(token)

    def expand(self, tokens):
        for token in tokens:
            yield from self.expand(self.macros[token]) if token in self.macros else [token]

    def texts(self, tokens):
        """The strings among the tokens, with neighbours and macros joined as the compiler does."""
        found, joins = [], False
        for token in self.expand(tokens):
            if token.startswith('"'):
                found.append((found.pop() if joins else "") + token[1:-1].replace('\\"', '"'))
            joins = token.startswith('"')
        return found


def sources(repository):
    agent = Path(repository, "agent")
    macros = {"PRId64": ['"d"']}
    for path in agent.rglob("*.[ch]"):
        for name, body in re.findall(r'(?m)^#define (\w+)[\s\\]+((?:\w+ )?".*"(?:\s*\\\n.*)*)',
                                     path.read_text()):
            macros[name] = TOKEN.findall(body.replace("\\\n", ""))
    return {str(path.relative_to(agent)): Source(path, macros) for path in sorted(agent.rglob("*.c"))}


def as_shown(text):
    """Its first sentence, up to any fix, with one gap wherever values go."""
    return re.sub(rf"{GAP}([ :/]*{GAP})+", GAP, CONVERSION.sub(GAP, re.split("[;.] ", text)[0]))


def messages(repository):
    """Each message as the page shows it, and its file."""
    found = {}
    for name, source in sources(repository).items():
        if ABOUT_INPUT.match(name):
            continue
        found.update((as_shown(text), name) for text in source.causes())
        for function, callee, arguments in source.calls():
            if callee not in REPORTERS or function in REPORTERS:
                continue
            # The puller leaves such an image to containerd, and that is no failure.
            if name.startswith("image/") and arguments[1] == ["PULL_USE_CRI"]:
                continue
            index, ending = REPORTERS[callee]
            for text in source.texts(arguments[index]) or [""]:
                if re.search(r"[A-Za-z]{2}", CONVERSION.sub("", text)):
                    found[as_shown(text + ending)] = name
                elif function not in RELAYS:
                    found[f"a message with no words of its own, in {function}"] = name
    return found


def codes(repository):
    """The short names of the same failures: doctor's, the events' and those of invalid input."""
    found = set()
    for name, source in sources(repository).items():
        if ABOUT_INPUT.match(name) and not name.startswith("config/"):
            continue
        for _, callee, arguments in source.calls():
            if callee in CODE_TAKERS and arguments[1:2] != [["SEVERITY_WARNING"]]:
                found.update(text for text in source.texts(arguments[CODE_TAKERS[callee]])
                             if re.fullmatch(r"[\w-]+", text))
    for name, before in CODE_TABLES.items():
        found.update(re.findall(before + r'"([\w-]+)"', Path(repository, "agent", name).read_text()))
    # The page has these once, as STEP-failed.
    return {code for code in found if not code.endswith("-failed")}


def failure_reasons(repository):
    """Of the Node's condition."""
    text = "".join(Path(repository, "agent", name).read_text()
                   for name in ("types/verdict.h", "boot/step_table.h"))
    return set(re.findall(r'(?:#define REASON_\w+|_reason =)[\s\\]+"(\w+)"', text)) - {"Ready"}
