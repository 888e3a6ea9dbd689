"""The bundled data sets, with their credits. In each, the last column is the response.

The values are those distributed with R and its robustbase package.
"""

from pathlib import Path

_ROUSSEEUW_LEROY = "Rousseeuw and Leroy, Robust Regression and Outlier Detection, Wiley, 1987"

CREDITS = {
    "alcohol": "Companion data of Maronna, Martin and Yohai, Robust Statistics, Wiley",
    "coleman": _ROUSSEEUW_LEROY,
    "delivery": "Montgomery and Peck, 1982",
    "education": _ROUSSEEUW_LEROY,
    "hbk": "Hawkins, Bradu and Kass, Technometrics 26, 1984",
    "heart": _ROUSSEEUW_LEROY,
    "milk": "Daudin, Duby and Trecourt, Statistics 19, 1988",
    "nox": "René Locher, ZHAW",
    "pilot": _ROUSSEEUW_LEROY,
    "stackloss": "Brownlee, Statistical Theory and Methodology in Science and Engineering, 1965",
    "stars": _ROUSSEEUW_LEROY,
    "telef": _ROUSSEEUW_LEROY,
    "wood": _ROUSSEEUW_LEROY,
}


def path_of(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.csv")
