# Rscript inference.R DATA.csv prints a line for each sample and estimator: the scale, and then the
# coefficients, their standard errors and each row's flag. DATA's first column numbers the samples,
# and its last is the response. With START.csv after it, which holds a scale and coefficients, there
# is a third line, from the M-step alone.
suppressMessages(library(robustbase))
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.csv(arguments[1], header = FALSE))
line <- function(...) cat(sprintf("%.17g", c(...)), "\n")
for (rows in split(seq_len(nrow(table)), table[, 1])) {
  x <- table[rows, -c(1, ncol(table)), drop = FALSE]
  y <- table[rows, ncol(table)]
  unknown <- rep(NA_real_, ncol(x) + 1)
  set.seed(1)
  mm <- suppressWarnings(lmrob(y ~ x))
  errors <- if (is.matrix(mm$cov)) sqrt(diag(mm$cov)) else unknown
  line(mm$scale, coef(mm), errors, abs(resid(mm)) > 2.5 * mm$scale)
  lts <- ltsReg(x, y, mcd = FALSE)
  line(lts$scale, coef(lts), summary(lts)$coefficients[, 2], lts$lts.wt == 0)
}
if (length(arguments) > 1) {
  start <- scan(arguments[2], quiet = TRUE)
  step <- lmrob..M..fit(cbind(1, x), y, start[-1], start[1], lmrob.control(), method = "MM")
  line(start[1], step$coefficients, unknown, step$rweights == 0)
}
