"""Biogeme's path-size logit on exported choices: python benchmarks/biogeme_check.py choices.csv [--with-added]

It needs only `pip install biogeme`. Compare what it prints with `pathrank preferences` on the same sample.
"""

import sys

import numpy as np
import pandas as pd
from biogeme.biogeme import BIOGEME
from biogeme.database import Database
from biogeme.expressions import Beta, LinearTermTuple, LinearUtility, Variable
from biogeme.models import loglogit
from biogeme.results_processing import EstimateVarianceCovariance

TERMS = [
    "travel_time_s",
    "motorway_s",
    "primary_s",
    "residential_s",
    "left_turns",
    "right_turns",
    "log_path_size",
]

rows = pd.read_csv(sys.argv[1]).assign(log_path_size=lambda rows: np.log(rows.path_size), available=1)
if "--with-added" not in sys.argv:
    rows = rows[rows.groupby("choice_id").added.transform("max") == 0]
wide = rows.pivot(index="choice_id", columns="alternative", values=[*TERMS, "available"]).fillna(0)
wide.columns = [f"{term}_{alternative}" for term, alternative in wide.columns]
wide["choice"] = rows[rows.chosen == 1].set_index("choice_id").alternative
betas, alternatives = (
    [Beta(f"b_{term}", 0, None, None, 0) for term in TERMS],
    rows.alternative.unique().tolist(),
)
utilities = {
    one: LinearUtility(
        [LinearTermTuple(beta, Variable(f"{term}_{one}")) for beta, term in zip(betas, TERMS, strict=True)]
    )
    for one in alternatives
}
likelihood = loglogit(
    utilities, {one: Variable(f"available_{one}") for one in alternatives}, Variable("choice")
)
model = BIOGEME(
    Database("choices", wide), likelihood, generate_html=False, generate_yaml=False, save_iterations=False
)
results = model.estimate()
for term in TERMS:
    error = results.get_parameter_std_err(f"b_{term}", EstimateVarianceCovariance.RAO_CRAMER)
    print(f"{term:<15}{results.get_parameter_value(f'b_{term}'):>11.6f} ± {error:.6f}")
