"""What editors, merges and pasting leave in a file, which a parser's own message does not name."""

import re

#: Characters that look like a plain space, or like nothing.
UNSEEN = "\u00a0\u202f\u200b\u2060\ufeff"
CURLY = "“”„‘’"

_LEFT_BEHIND = {
    r"\0": "holds a null character, as UTF-16 does: save the file with the UTF-8 encoding",
    r"(?m)^<{7} ": "starts a merge conflict: resolve it",
    r"(?m)^```": "is a Markdown fence: remove it",
    "[\u200b\u2060\ufeff]": "holds an invisible character: type that line again",
    # Between two words it is text, and harms nothing.
    "(?<!\\w)[\u00a0\u202f]|[\u00a0\u202f](?!\\w)": "holds a no-break space: type a plain one",
    r"\r(?!\n)": "ends with a lone carriage return: save the file with LF or CRLF line ends",
}
_TOML_TEXT = r"""#.*|'''(?s:.*?)'{3,5}|\"\"\"(?s:[^\\]|\\.)*?"{3,5}|'.*?'|"((?:[^"\\]|\\.)*+)\""""


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def likely_cause(text: str) -> str:
    """A sentence that starts with a space, or nothing."""
    for pattern, advice in _LEFT_BEHIND.items():
        if found := re.search(pattern, text):
            return f" Line {line_at(text, found.start())} {advice}."
    return ""


def json_cause(text: str, position: int) -> str:
    ahead = text[position : position + 200]
    if ahead.startswith(("//", "/*", "#")):
        return " JSON has no comments."
    if ahead.startswith(("'", *CURLY)):
        return " Use straight double quotes."
    if ahead.startswith("\\"):
        return " Write a backslash twice."
    # Python 3.13 points at the comma, and earlier versions at the bracket.
    if re.match(r",?\s*[}\]]", ahead) and "," in text[:position].rstrip()[-1:] + ahead[0]:
        return " Remove the comma before the closing bracket."
    return likely_cause(text) or (" The file is empty." if not text.strip() else "")


def toml_cause(text: str, problem: str) -> str:
    if re.match("Cannot (?:overwrite|declare)|Duplicate", problem):
        return " It is given twice: keep one."
    if problem.startswith(("Unescaped", "Invalid hex")):
        return " Put text that holds a backslash in single quotes."
    return likely_cause(text) or ' Write key = "text", with straight quotes.'


def swallowed_backslash(toml: str) -> int | None:
    """The line on which valid TOML reads part of a Windows path or a `DOMAIN\\user` as a control character."""
    for found in re.finditer(_TOML_TEXT, toml) if "\\" in toml else ():
        # A line break is meant if a new sentence follows it, or if it is in a PEM key.
        if found[1] and "-----BEGIN" not in found[1]:
            escapes = re.findall(r"\\r\\n|(\\[bfrt]|\\n[a-z])|\\.", found[1])
            if any(escapes):
                return line_at(toml, found.start())
    return None
