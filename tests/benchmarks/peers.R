# Rscript peers.R DATA.csv METHOD H SEEDS prints, for each seed, the seconds and the coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.csv(arguments[1], header = FALSE))
x <- table[, -ncol(table), drop = FALSE]
y <- table[, ncol(table)]
guess <- switch(arguments[2],
  lms = function() coef(MASS::lqs(x, y, method = "lqs", quantile = as.integer(arguments[3]))),
  lts = function() robustbase::ltsReg(x, y, mcd = FALSE)$raw.coefficients
)
invisible(loadNamespace("MASS"))
invisible(loadNamespace("robustbase"))
for (seed in seq_len(as.integer(arguments[4]))) {
  set.seed(seed)
  began <- Sys.time()
  coefficients <- guess()
  cat(sprintf("%.17g", c(as.numeric(Sys.time() - began, units = "secs"), coefficients)), "\n")
}
