"""CBC's options by name, which mean the same to its library and to its command line."""

import re
from subprocess import DEVNULL, PIPE, STDOUT, run

from kthfit.backend import Settings
from kthfit.backend.parameters import as_words
from kthfit.backend.parameters import parameters as ours
from kthfit.errors import InputError

#: CBC still says "optimal" when these have cut off the optimum, and its bound does not show it.
#: Each is the shortest form of a name: CBC accepts any longer one, in any case.
UNSOUND = ("cuto", "direction", "fix", "inc", "objective", "reallyo", "rhs", "tighten")

#: How the builds of CBC reject an option. All of them exit with success regardless.
COMPLAINT = re.compile(
    r"no match for|short match|multiple matches|unrecognized|illegal|valid range|possible options"
    r"|exiting because|not valid|unable to",
    re.IGNORECASE,
)


def parameters(settings: Settings) -> dict[str, str]:
    """Every option to set, in order: ours, then the user's."""
    return as_words("cbc", ours("cbc", settings) | dict(settings.options))


def check(settings: Settings, executable: str) -> None:
    """Refuse the user's options that are unsound, or that CBC would skip or stop at."""
    for name, word in as_words("cbc", settings.options).items():
        value = settings.options[name]
        if name.lower().startswith(UNSOUND):
            raise InputError(f"CBC's option {name!r} is refused: it can hide the optimum")
        if not re.fullmatch(r"[A-Za-z]\w*", name):
            raise InputError(f"CBC has no option {name!r}")
        if not re.fullmatch(r"[\w.+-]+", word):
            raise InputError(f"CBC does not accept {value!r} for its option {name!r}")
        command = [executable, f"-{name}", word, "-quit"]
        reply = run(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, errors="replace").stdout
        if re.search(rf"(no match for|parameter -|matches for) `?{name}\b", reply, re.IGNORECASE):
            raise InputError(f"CBC has no option {name!r}")
        if COMPLAINT.search(reply):
            raise InputError(f"CBC does not accept {value!r} for its option {name!r}")
