"""pydantic's findings as sentences that name the place and the fix."""

from pydantic_core import ErrorDetails

from cladon.protocol.errors import show

_JSON_TYPES = ("float", "list", "dict")  # pydantic puts these in the path to a free-form value
_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "string_pattern_mismatch": "one line of printable text",
    "string_too_short": "some text",
    "string_too_long": "at most {max_length} characters",
    "list_type": "a list",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
    "dict_type": "a table",
    "model_type": "a table",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "multiple_of": "a multiple of {multiple_of}",
    "literal_error": "{expected}",
}


def explain(details: ErrorDetails, within: str) -> str:
    context = details.get("ctx", {})
    path = within
    for part in (*details["loc"], context.get("key", "")):
        if isinstance(part, int):
            path += f"[{part}]"
        elif part and not (details["type"] == "finite_number" and part in _JSON_TYPES):
            path += f".{part if part.isprintable() else show(part)}"
    path = path.lstrip(".")
    if details["type"] == "setting":
        return f"{path} {details['msg']}"
    if details["type"] == "missing":
        return f"{path} is missing."
    if expected := _EXPECTED.get(details["type"]):
        expected = expected.format(**context).replace("'", '"')
        return f"{path} must be {expected}, not {show(details['input'])}."
    return f"{path}: {details['msg']}."
