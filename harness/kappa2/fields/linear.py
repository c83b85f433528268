"""Of a least-squares fit. `kappa2.reference` gives the exact values under the same names."""

from kappa2.fields import Field

FIELDS = (
    Field("fitted", ("n",)),
    Field("residuals", ("n",)),  # y − fitted, not weighted
    Field("predictions", ("new",)),  # at the rows of the keyword `new_X`
    Field("rss"),  # weighted, like every sum of squares here
    Field("rank"),
    Field("df_resid"),
    Field("converged"),
    Field("iterations"),
    # Inference
    Field("sigma"),  # √mse
    Field("cov", ("p", "p")),  # mse × (XᵀWX)⁻¹
    Field("se", ("p",)),
    Field("t", ("p",)),
    Field("p", ("p",)),  # two-sided
    # Analysis of variance
    Field("sst"),  # about the mean if X has a constant column
    Field("ssr"),  # explained: sst − rss
    Field("df_model"),
    Field("mse"),
    Field("msr"),
    Field("f"),
    Field("f_p"),
    Field("r2"),
    Field("adj_r2"),
    Field("sequential_ss", ("p",)),  # the fall in the RSS as each column joins those before it
    # Diagnostics
    Field("leverage", ("n",)),
    Field("studentized", ("n",)),  # √w r / (sigma √(1 − leverage))
    Field("studentized_external", ("n",)),  # with sigma from the other rows
    Field("cooks", ("n",)),
    Field("dffits", ("n",)),
    Field("vif", ("p",)),  # a constant column's is not judged
    # W^½ X = QR, with R's columns in the order of X's
    Field("Q", None),
    Field("R", None),
)
