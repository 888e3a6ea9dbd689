"""Draw the pictures of the README and the analysis page. Run: python docs/images/draw.py"""

from pathlib import Path

import kthfit
from kthfit import plots

HERE = Path(__file__).parent

stars = plots.line(kthfit.fit(data=kthfit.read("stars")))
stars.axes[0].set(xlabel="log surface temperature", ylabel="log light intensity")
stars.axes[0].set_title("The CYG OB1 cluster: least median of squares, proven optimal", loc="left")
stars.set_size_inches(7.2, 4.6)
stars.savefig(HERE / "stars.png", dpi=120)

plots.overview(kthfit.fit(data=kthfit.read("hbk"))).savefig(HERE / "overview.png", dpi=80)
