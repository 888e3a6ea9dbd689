"""Checks for formulations, back ends and methods, with the oracles and inputs behind them."""
