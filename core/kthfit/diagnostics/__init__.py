"""What a statistician asks after a fit, on plain arrays: scale, outliers, leverage and a refit."""
