# Rscript inference.R DATA.csv prints a line for each sample, from lmrob with the setting KS2014: the
# scale, and then the coefficients, their standard errors and each row's flag. DATA's first column
# numbers the samples, and its last is the response.
suppressMessages(library(robustbase))
table <- as.matrix(read.csv(commandArgs(trailingOnly = TRUE)[1], header = FALSE))
for (rows in split(seq_len(nrow(table)), table[, 1])) {
  x <- table[rows, -c(1, ncol(table)), drop = FALSE]
  y <- table[rows, ncol(table)]
  set.seed(1)
  fit <- suppressWarnings(lmrob(y ~ x, setting = "KS2014"))
  errors <- if (is.matrix(fit$cov)) sqrt(diag(fit$cov)) else rep(NA_real_, ncol(x) + 1)
  cat(sprintf("%.17g", c(fit$scale, coef(fit), errors, abs(resid(fit)) > 2.5 * fit$scale)), "\n")
}
