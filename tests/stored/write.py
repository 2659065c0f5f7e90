"""Write a run of each command in the current format. Once that format is released, its runs are never written again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import shelfcast
from shelfcast.core.schema import FORMAT

FOLDER = Path(__file__).parent / f"format-{FORMAT}"


def _updated(rows, days, options, folder):
    """With all that only nights add: changed cells, lines, an archive with its track, overrides and a successor."""
    sales, plan = rows.dropna().drop(columns="promo"), rows.drop(columns="units")
    log = pd.concat([sales.assign(till=1, units=sales.units // 2), sales.assign(till=2, units=-(-sales.units // 2))])
    log = log.assign(date=log.date + pd.to_timedelta(9 + log.till, "h"))
    overrides = pd.DataFrame({"store": ["Bonn"], "to": [days[-4]], "factor": [1.2]})
    shelfcast.forecast(log[log.date < days[-9]], **options, freq="D", join=[plan], overrides=overrides, out=folder)
    shelfcast.update(folder, log[log.date.dt.normalize() == days[-9]], join=[plan])
    successors = pd.DataFrame({"item": ["12"], "new_item": ["13"], "date": [days[-3]]})
    shelfcast.update(folder, log[log.date >= days[-8]], join=[plan], successors=successors)


def main():
    draw, days = np.random.default_rng(0), pd.date_range("2024-03-04", periods=91)
    keys = pd.DataFrame({"store": ["Köln", "Köln", "Bonn", "Bonn"], "item": ["007", "12"] * 2})
    rows = keys.merge(pd.DataFrame({"date": days}), how="cross")
    rows["promo"] = (draw.random(len(rows)) < 0.15).astype(int)
    rows["units"] = draw.poisson(30 * (1 + rows.promo) * (1 + 0.4 * (rows.date.dt.dayofweek == 5))).astype(float)
    rows["units"] = rows.units.mask((rows.date >= days[-7]) | (rows.index == 20))
    past = pd.DataFrame({"product": range(40), "price": draw.uniform(5, 50, 40).round(2)})
    past["units"] = draw.poisson(2000 / past.price)

    shutil.rmtree(FOLDER, ignore_errors=True)
    options = {"id": ["store", "item"], "target": "units", "horizon": 7, "known": "promo", "backtest": 1}
    shelfcast.forecast(rows, **options, country="DE", cover=7, totals="store", out=FOLDER / "forecast")
    _updated(rows, days, options, FOLDER / "update")
    shelfcast.compare(rows, **options, vary={"fill": ["mean", "arima"]}, correct=False, out=FOLDER / "compare")
    new = pd.DataFrame({"product": [98, 99], "price": [10, 40]})
    shelfcast.launch(past, new=new, id="product", target="units", out=FOLDER / "launch")
    for file in [*FOLDER.glob("*/report.html"), *FOLDER.glob("*/.shelfcast/lock")]:
        file.unlink()


if __name__ == "__main__":
    main()
