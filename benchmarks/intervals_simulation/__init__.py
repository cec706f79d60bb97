"""Monte Carlo simulations of the confidence intervals and verdicts, on generated data."""
